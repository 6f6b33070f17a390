package wrong

import (
	"context"
	"errors"
	"time"
)

var connect func() error

func exhausted() (err error) {
	for range 3 {
		if err := connect(); err == nil {
			break
		}
	}
	return err // want "nil error"
}

func cause() error {
	for range 3 {
		if connect() == nil {
			return nil
		}
	}
	return errors.New("cannot connect") // want "none of its failures"
}

func sleep(ctx context.Context) {
	for connect() != nil {
		time.Sleep(time.Second) // want "time.Sleep"
	}
}

func lastWait() (err error) {
	for range 3 {
		if err = connect(); err == nil {
			break
		}
		time.Sleep(time.Second) // want "last attempt"
	}
	return err
}

func spin(ctx context.Context) {
	for connect() != nil {
		select {
		case <-ctx.Done(): // want "round again"
			break
		case <-time.After(time.Second):
		}
	}
}
