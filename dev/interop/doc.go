// Package interop tests the adapters together with other people's middleware,
// and with each other.
package interop
