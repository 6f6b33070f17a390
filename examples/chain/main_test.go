package main

func Example() {
	main()
	// Output:
	// without Middleware: [1 4 16 64]
	// with Middleware:    [1 1 1 4]
}
