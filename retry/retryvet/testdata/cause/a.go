package cause

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"net"
	"time"
)

var (
	try   func() error
	fetch func(context.Context) (int, error)
	ready func() bool
)

var errGaveUp = errors.New("gave up")

func drops() error {
	for range 3 {
		if err := try(); err == nil {
			return nil
		}
	}
	return errGaveUp // want "holds none of its failures"
}

func keepsOnlyAFinalOne(isPassing func(error) bool) error {
	for n := 1; ; n++ {
		err := try()
		if err == nil || !isPassing(err) {
			return err
		}
		if n > 5 {
			return fmt.Errorf("no luck in %d attempts", n) // want "holds none of its failures"
		}
	}
}

func timesOut(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for try() != nil {
		select {
		case <-ctx.Done():
			return ctx.Err() // want "holds none of its failures"
		case <-time.After(time.Second):
		}
	}
	return nil
}

func isCancelled(ctx context.Context) error {
	for try() != nil {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Second):
		}
	}
	return nil
}

func logs() error {
	for range 3 {
		err := try()
		if err == nil {
			return nil
		}
		log.Print(err)
	}
	return errGaveUp
}

func wraps() error {
	var errs []error
	for range 3 {
		err := try()
		if err == nil {
			return nil
		}
		errs = append(errs, err)
	}
	return fmt.Errorf("%w: %w", errGaveUp, errors.Join(errs...))
}

func awaitsAFile() error {
	for range 3 {
		if err := try(); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return errors.New("the file never came")
}

func triesEachPort() (net.Listener, error) {
	for port := 8000; port < 9000; port++ {
		address := fmt.Sprint(":", port)
		if listener, err := net.Listen("tcp", address); err == nil {
			return listener, nil
		}
	}
	return nil, errGaveUp
}

func readsTheClockIntoAVariable(start time.Time, limit time.Duration) error {
	for try() != nil {
		elapsed := time.Since(start)
		if limit > 0 && elapsed > limit {
			return errGaveUp // want "holds none of its failures"
		}
	}
	return nil
}

func retriesOneError(errConflict error) error {
	for range 3 {
		if err := try(); !errors.Is(err, errConflict) {
			return err
		}
	}
	return errors.New("too many conflicts")
}
