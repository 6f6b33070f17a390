module github.com/retrykit/retrykit/internal/release

go 1.26.0

require (
	github.com/retrykit/retrykit v0.0.0
	golang.org/x/mod v0.44.0
)

require (
	github.com/google/go-cmp v0.7.0 // indirect
	golang.org/x/exp v0.0.0-20261211212107-2c960c75c82f // indirect
	golang.org/x/sync v0.25.0 // indirect
	golang.org/x/tools v0.54.0 // indirect
)

replace github.com/retrykit/retrykit => ../..

tool golang.org/x/exp/cmd/apidiff
