package exhausted

// static int ready(void) { return 0; }
import "C"

import "time"

func callsC(deadline time.Time) error {
	for C.ready() == 0 && time.Now().Before(deadline) {
		time.Sleep(time.Second)
	}
	return nil // want "has not happened"
}
