// Package simulate drives the real library through outages, in virtual time.
// Each scenario is a test. With -plots they also run the peers, print a table
// and draw the pictures in docs/overload.md.
package simulate
