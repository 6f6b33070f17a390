module github.com/retrykit/retrykit/internal/bench

go 1.26.0

require (
	github.com/avast/retry-go/v5 v5.1.1
	github.com/cenkalti/backoff/v7 v7.0.3
	github.com/failsafe-go/failsafe-go v0.9.8
	github.com/retrykit/retrykit v0.0.0
	github.com/sethvargo/go-retry v0.7.0
)

require (
	github.com/bits-and-blooms/bitset v1.24.4 // indirect
	golang.org/x/exp v0.0.0-20261211212107-2c960c75c82f // indirect
)

replace github.com/retrykit/retrykit => ../..
