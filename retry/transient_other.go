//go:build !windows

package retry

// The portable names in package syscall are all that sockets use here.
var platformFaults []error
