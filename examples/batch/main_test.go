package main

func Example() {
	main()
	// Output:
	// round 1: sent 500, stored 20
	// round 2: sent 480, stored 20
	// round 3: sent 460, stored 20
	// round 4: sent 440, stored 20
	// round 5: sent 420, stored 20
	// round 6: sent 400, stored 20
	// round 7: sent 380, stored 20
	// round 8: sent 359, stored 20
	// round 9: sent 339, stored 20
	// round 10: sent 319, stored 20
	// round 11: sent 299, stored 20
	// round 12: sent 279, stored 20
	// round 13: sent 259, stored 20
	// round 14: sent 239, stored 20
	// round 15: sent 219, stored 20
	// round 16: sent 199, stored 20
	// round 17: sent 179, stored 20
	// round 18: sent 159, stored 20
	// round 19: sent 139, stored 20
	// round 20: sent 119, stored 20
	// round 21: sent 99, stored 20
	// round 22: sent 79, stored 20
	// round 23: sent 59, stored 20
	// round 24: sent 39, stored 20
	// round 25: sent 19, stored 19
	// record 137: malformed record
	// 499 records stored, in 499 writes
}
