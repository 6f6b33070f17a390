module github.com/retrykit/retrykit

go 1.26.0

require golang.org/x/exp v0.0.0-20261211212107-2c960c75c82f

require github.com/google/go-cmp v0.7.0
