package lastwait

import (
	"context"
	"errors"
	"time"
)

var (
	try   func() error
	fetch func(context.Context) (int, error)
	ready func() bool
)

var errNotReady = errors.New("not ready")

func retries() (err error) {
	for i := 0; i < 3; i++ {
		if err = try(); err == nil {
			return nil
		}
		time.Sleep(time.Second) // want "waits after its last attempt"
	}
	return err
}

func polls(ctx context.Context) error {
	for range 3 {
		if ready() {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Second): // want "waits after its last attempt: retrykit's retry.Until"
		}
	}
	return errNotReady
}

func checksAtTheTop() (err error) {
	attempts := 0
	for {
		if attempts >= 3 {
			return err
		}
		if err = try(); err == nil {
			return nil
		}
		attempts++
		<-time.After(time.Second) // want "waits after its last attempt"
	}
}

func guardsWrongly(most int) (err error) {
	for i := 0; i < most; i++ {
		if err = try(); err == nil {
			return nil
		}
		if i < most {
			time.Sleep(time.Second) // want "waits after its last attempt"
		}
	}
	return err
}

func guards(most int) (err error) {
	for i := range most {
		if err = try(); err == nil {
			return nil
		}
		if isLast := i == most-1; !isLast {
			time.Sleep(time.Second)
		}
	}
	return err
}

func countsDown(left int) (err error) {
	for left > 0 {
		if err = try(); err == nil {
			return nil
		}
		left--
		if left > 0 {
			time.Sleep(time.Second)
		}
	}
	return err
}

func waitsFirst() (err error) {
	for i := 0; i < 3; i++ {
		if i > 0 {
			time.Sleep(time.Second)
		}
		if err = try(); err == nil {
			return nil
		}
	}
	return err
}

func triesOnceMore() error {
	for range 2 {
		if try() == nil {
			return nil
		}
		time.Sleep(time.Second)
	}
	return try()
}

func awaitsAResult(result <-chan int) error {
	for range 3 {
		select {
		case <-result:
			return nil
		case <-time.After(time.Second):
		}
	}
	return errNotReady
}

func rest() { time.Sleep(time.Second) }

func waitsInAHelper(most int) (err error) {
	for i := 0; most <= 0 || i < most; i++ {
		if err = try(); err == nil {
			return nil
		}
		rest() // want "waits after its last attempt"
	}
	return err
}

func restUnless(isLast bool) {
	if !isLast {
		time.Sleep(time.Second)
	}
}

func guardsInAHelper() (err error) {
	for i := range 3 {
		if err = try(); err == nil {
			return nil
		}
		restUnless(i == 2)
	}
	return err
}

func guardsALimitOrNone(most int) (err error) {
	for i := 0; most == 0 || i < most; i++ {
		if err = try(); err == nil {
			return nil
		}
		if most == 0 || i < most-1 {
			time.Sleep(time.Second)
		}
	}
	return err
}
