package exhausted

import (
	"errors"
	"fmt"
	"log"
	"time"
)

func killsItAfterwards(kill func() error, deadline time.Time) error {
	for time.Now().Before(deadline) {
		if try() == nil {
			return nil
		}
		time.Sleep(time.Second)
	}
	if err := kill(); err != nil {
		return err
	}
	return nil
}

func onlyTidiesUpAfterwards(c interface{ Close() error }) error {
	for range 3 {
		if try() == nil {
			return nil
		}
	}
	_ = c.Close()
	return nil // want "every attempt has failed"
}

func walksUpParents(dir string, open func(string) error, parent func(string) string) error {
	for range 10 {
		if open(dir) == nil {
			break
		}
		next := parent(dir)
		dir = next
	}
	return nil
}

func picksThroughAVariable(first, n int, servers []func() error) error {
	for i := 0; i < n; i++ {
		at := (first + i) % n
		if servers[at]() == nil {
			break
		}
	}
	return nil
}

func hasALimitOrNone(most int) error {
	for i := 0; most == 0 || i < most; i++ {
		if try() == nil {
			break
		}
	}
	return nil // want "every attempt has failed"
}

func readsTheClockIntoAVariable(deadline time.Time) error {
	for !ready() {
		if left := deadline.Sub(time.Now()); left <= 0 {
			break
		}
		time.Sleep(time.Second)
	}
	return nil // want "has not happened"
}

func hasAGoto() error {
	for range 3 {
		if try() == nil {
			goto done
		}
	}
done:
	return nil // want "every attempt has failed"
}

func hasAGotoAndAnError() (err error) {
	for range 3 {
		if err = try(); err == nil {
			goto done
		}
	}
	return fmt.Errorf("three times: %w", err)
done:
	return nil
}

func testsItsErrorAtTheTop() error {
	err := errors.New("not tried")
	for attempt := 0; attempt < 3; attempt++ {
		if err == nil {
			break
		}
		if err = try(); err != nil {
			log.Print(err)
		}
	}
	return err
}

func readsTheClockOnlyToLog(start time.Time) error {
	for {
		done := ready()
		if time.Since(start) > time.Minute {
			log.Print("this is slow")
		}
		if done {
			return nil
		}
		time.Sleep(time.Second)
	}
}

func hasItsLimitUnderTwoNames(retries int) error {
	attempts := retries + 1
	for attempt := range attempts {
		err := try()
		if err == nil || attempt >= retries {
			return err
		}
		if !ready() {
			return err
		}
	}
	return nil
}

func addsUpItsWaits(limit int) error {
	for waited := 0; waited < limit; waited = waited + 2 {
		time.Sleep(2 * time.Second)
		if ready() {
			break
		}
	}
	return nil // want "has not happened"
}

func isToldToGoOn(step func() (error, bool)) error {
	for range 3 {
		if err, again := step(); !again {
			return err
		}
	}
	return nil // want "every attempt has failed"
}

func goesOnAfterASuccess() error {
	updated := false
	for retries := 0; retries < 3; retries++ {
		if ready() {
			return nil
		}
		if err := try(); err != nil {
			log.Print(err)
			continue
		}
		updated = true
	}
	if !updated {
		return errors.New("not updated")
	}
	return nil
}

func checksItsLimitAsItCounts(most int) error {
	for retries := 0; retries < most; {
		if err := try(); err != nil {
			if retries++; retries >= most {
				return err
			}
		}
		if ready() {
			break
		}
	}
	return nil
}

func countsOnlyItsErrors() error {
	for failures := 0; ; {
		time.Sleep(time.Second)
		err := try()
		if err != nil {
			failures++
		}
		if ready() {
			return nil
		}
		if failures > 3 {
			return err
		}
	}
}

func saysWhyNilIsRight(deadline time.Time) error {
	for time.Now().Before(deadline) && !ready() {
		time.Sleep(time.Second)
	}
	// No dialog came, so it is safe to go on.
	return nil
}

func clearsItsError() (int, error) {
	var last error
	for attempt := range 3 {
		if resp, err := get(); err != nil {
			last = err
		} else if last = nil; resp != nil {
			return attempt, nil
		}
	}
	return 0, last
}

func wantsThreeInARow(deadline time.Time) error {
	good := 0
	for time.Now().Before(deadline) {
		time.Sleep(time.Second)
		if good++; !ready() {
			good = 0
		}
		if good == 3 {
			return nil
		}
	}
	return nil // want "has not happened"
}

func triesEachServerInEachRound(attempts, servers int) (*response, error) {
	var last error
	for i := 0; i < attempts; i++ {
		for j := 0; j < servers; j++ {
			resp, err := get()
			if err == nil {
				return resp, nil
			}
			last = err
		}
	}
	return nil, last
}
