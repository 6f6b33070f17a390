package main

func Example() {
	main()
	// Output:
	// attempt 1 of 2: listening: false
	// attempt 2 of 2: listening: true
	// got a *net.TCPListener
	// attempt 1 of 1: listening: false
	// no port left: true
}
