package main

func Example() {
	main()
	// Output:
	// GET /users/1
	//   attempt 1: no answer: EOF
	//   attempt 2: 503 Service Unavailable
	//   attempt 3: ok
	// got main.user{ID:1, Name:"Ada"}
	// GET /users/2
	//   attempt 1: 404 Not Found
	// not retried: 404 Not Found
}
