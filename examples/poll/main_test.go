package main

func Example() {
	main()
	// Output:
	// poll 1: not done, asking again in 50ms
	// poll 2: not done, asking again in 50ms
	// poll 3: not done, asking again in 50ms
	// {State:done Percent:100}
}
