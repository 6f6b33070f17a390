package retry

var platformFaults []error // WASI has no EHOSTDOWN
