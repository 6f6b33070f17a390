package main

func Example() {
	main()
	// Output:
	// # log
	// level=INFO msg=retrying method=GET name=inventory attempt=1 error="HTTP 503 Service Unavailable" delay=50ms
	// level=INFO msg=retrying method=GET name=inventory attempt=2 error="HTTP 503 Service Unavailable" delay=50ms
	// level=INFO msg=succeeded method=GET name=inventory attempt=3 error=<nil> delay=0s
	// # span
	// check stock, status Unset
	//   event retry error.type=503,retry.attempt=1,retry.name=inventory
	//   event retry error.type=503,retry.attempt=2,retry.name=inventory
	// # metrics
	// retry.calls{retry.name=inventory,retry.outcome=success} 1
	// retry.retries{error.type=503,retry.name=inventory} 2
	// retry.call.duration{retry.name=inventory,retry.outcome=success} count 1
	// retry.delay{error.type=503,retry.name=inventory} count 2
}
