// Package services tests real services that call each other: writes that are
// applied once through crashes, and the signal that stops layers from multiplying.
package services
