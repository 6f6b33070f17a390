package main

func Example() {
	main()
	// Output:
	// call 1: sent 50, stored 40
	// call 2: sent 50, stored 40
	// call 3: sent 50, stored 40
	// call 4: sent 50, stored 40
	// call 5: sent 50, stored 40
	// call 6: sent 50, stored 40
	// call 7: sent 50, stored 40
	// call 8: sent 50, stored 40
	// call 9: sent 50, stored 40
	// call 10: sent 50, stored 40
	// call 11: sent 50, stored 40
	// call 12: sent 49, stored 40
	// call 13: sent 19, stored 19
	// record 137: malformed record
	// 499 records stored, in 499 writes
}
