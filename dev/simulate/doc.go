// Package simulate drives the real libraries through outages, stalls and slow
// tails, in virtual time. Its tests take long, so they have the build tag
// simulate, and make simulate runs them.
package simulate
