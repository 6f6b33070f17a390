module github.com/retrykit/retrykit

go 1.26.0

require golang.org/x/exp v0.0.0-20220303212507-bbda1eaf7a17

require github.com/google/go-cmp v0.7.0
