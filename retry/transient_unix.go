//go:build !windows && !wasip1

package retry

import "syscall"

var platformFaults = []error{syscall.EHOSTDOWN}
