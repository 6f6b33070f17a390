package exhausted

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"
)

var (
	try   func() error
	fetch func(context.Context) (int, error)
	ready func() bool
)

func fallsOut() error {
	for range 3 {
		if err := try(); err == nil {
			break
		}
	}
	return nil // want "returns a nil error when every attempt has failed: retrykit's retry.Run"
}

func shadows(ctx context.Context) (n int, err error) {
	for i := 0; i < 3; i++ {
		n, err := fetch(ctx)
		if err == nil {
			return n, nil
		}
		log.Print(err)
	}
	return n, err // want "every attempt has failed: retrykit's retry.DoValue"
}

func shadowsWhatWasChecked() error {
	err := try()
	if err != nil {
		return err
	}
	for attempts := 3; attempts > 0; attempts-- {
		err := try()
		if err == nil {
			break
		}
	}
	return err // want "every attempt has failed"
}

func offByOne(most int) error {
	for i := 0; i < most; i++ {
		err := try()
		if err == nil {
			break
		}
		if i == most {
			return err
		}
	}
	return nil // want "every attempt has failed"
}

func runsOutOfTime(deadline time.Time) error {
	for time.Now().Before(deadline) {
		if ready() {
			break
		}
		time.Sleep(time.Second)
	}
	return nil // want "what it waits for has not happened: retrykit's retry.Until"
}

func stopsAtTheLast(most int) error {
	for i := 0; i < most; i++ {
		err := try()
		if err == nil {
			break
		}
		if i+1 >= most {
			return err
		}
	}
	return nil
}

func keepsTheError() (err error) {
	for range 3 {
		if err = try(); err == nil {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("three times: %w", err)
	}
	return nil
}

func keepsAFlag() error {
	worked := false
	for i := 0; i < 3 && !worked; i++ {
		err := try()
		worked = err == nil
		log.Print(err)
	}
	if !worked {
		return errors.New("it never worked")
	}
	return nil
}

func checksTheResult(ctx context.Context) (n int, err error) {
	for range 3 {
		got, err := fetch(ctx)
		if err == nil {
			n = got
			break
		}
	}
	if n == 0 {
		log.Fatal("no result")
	}
	return n, nil
}

func saysSo() (worked bool, err error) {
	for range 3 {
		if try() == nil {
			return true, nil
		}
	}
	return false, nil
}

func goesOnWithout() error {
	timeout := time.After(time.Minute)
	for !ready() {
		select {
		case <-timeout:
			log.Print("going on without it")
			return nil
		case <-time.After(time.Second):
		}
	}
	return nil
}

func overItems(items []func() error) error {
	for i := 0; i < len(items); i++ {
		if err := items[i](); err == nil {
			break
		}
	}
	return nil
}

func fallsBack(ctx context.Context) (int, error) {
	version := 0
	for range 3 {
		if n, err := fetch(ctx); err == nil {
			version = n
			break
		}
	}
	if version == 0 {
		version = 7
	}
	return version, nil
}

func returnsTheRepairsError(repair func() error) (err error) {
	for range 3 {
		if err = try(); err == nil {
			return nil
		}
		if err = repair(); err != nil {
			log.Print(err)
		}
	}
	return err // want "every attempt has failed"
}
