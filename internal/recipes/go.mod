module github.com/retrykit/retrykit/internal/recipes

go 1.26.0

require (
	github.com/avast/retry-go/v5 v5.1.1
	github.com/cenkalti/backoff/v7 v7.0.3
	github.com/hashicorp/go-retryablehttp v0.7.8
	github.com/matryer/try v0.0.0-20161228173917-9ac251b645a2
	github.com/retrykit/retrykit v0.0.0
	github.com/sony/gobreaker/v2 v2.4.0
	golang.org/x/sync v0.25.0
	golang.org/x/time v0.16.0
)

require (
	github.com/cheekybits/is v0.0.0-20150225183255-68e9c0620927 // indirect
	github.com/google/go-cmp v0.7.0 // indirect
	github.com/hashicorp/go-cleanhttp v0.5.2 // indirect
	golang.org/x/exp v0.0.0-20261211212107-2c960c75c82f // indirect
)

replace github.com/retrykit/retrykit => ../..
