package wrong

import (
	"context"
	"errors"
	"time"
)

var connect func() error

func exhausted() (err error) {
	for range 3 { // want "nil error"
		if err := connect(); err == nil {
			break
		}
	}
	return err
}

func cause() error {
	for range 3 { // want "none of its failures"
		if connect() == nil {
			return nil
		}
	}
	return errors.New("cannot connect")
}

func sleep(ctx context.Context) {
	for connect() != nil { // want "time.Sleep"
		time.Sleep(time.Second)
	}
}

func lastWait() (err error) {
	for range 3 { // want "last attempt"
		if err = connect(); err == nil {
			break
		}
		time.Sleep(time.Second)
	}
	return err
}

func spin(ctx context.Context) {
	for connect() != nil { // want "round again"
		select {
		case <-ctx.Done():
			break
		case <-time.After(time.Second):
		}
	}
}
