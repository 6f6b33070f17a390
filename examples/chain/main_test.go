package main

func Example() {
	main()
	// Output:
	// the bottom is down; calls at each layer: [1 1 1 4]
	// one replica of three is cut off; requests that succeed, of 30: 29
}
