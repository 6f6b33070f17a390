package main

func Example() {
	main()
	// Output:
	// GET, throttled with Retry-After: 1
	//   attempt 1: HTTP 429 Too Many Requests; retrying in about 1s
	//   200 OK
	// POST without a key
	//   503 Service Unavailable
	// POST with a key
	//   attempt 1: HTTP 503 Service Unavailable; retrying in about 0s
	//   200 OK
	// GET whose body is cut
	//   attempt 1: unexpected EOF; retrying in about 0s
	//   main.report{Orders:1}
}
