package exhausted

import (
	"errors"
	"log"
	"time"
)

type response struct{ status int }

var (
	get         func() (*response, error)
	shouldRetry func(*response, error) bool
	isPassing   func(error, int) bool
)

func keepsOnlyTransportErrors() (*response, error) {
	var last error
	for range 3 {
		resp, err := get()
		if err != nil {
			last = err
			continue
		}
		if resp.status != 503 {
			return resp, nil
		}
	}
	return nil, last // want `^exhausted: the loop on line 19 returns a nil error`
}

func keepsBoth() (*response, error) {
	var last error
	for range 3 {
		resp, err := get()
		if err == nil && resp.status != 503 {
			return resp, nil
		}
		if last = err; err == nil {
			last = errors.New("503")
		}
	}
	return nil, last
}

func asksAHelper() (resp *response, err error) {
	for attempt := 0; attempt < 3; attempt++ {
		if resp, err = get(); !shouldRetry(resp, err) {
			return resp, err
		}
	}
	return nil, err // want "every attempt has failed"
}

func returnsThe503() (resp *response, err error) {
	for attempt := 0; attempt < 3; attempt++ {
		if resp, err = get(); !shouldRetry(resp, err) {
			break
		}
	}
	return resp, err
}

func asksOnlyOfTheError() (resp *response, err error) {
	for attempt := 0; attempt < 3; attempt++ {
		if resp, err = get(); !isPassing(err, attempt) {
			return resp, err
		}
	}
	return nil, err
}

func goesRoundForAStatusAlone() error {
	for attempt := 0; attempt < 2; attempt++ {
		if resp, err := get(); err != nil {
			return err
		} else if resp.status != 401 {
			return nil
		}
	}
	return nil // want "every attempt has failed"
}

func logsAndGivesUp(deadline time.Time) error {
	for try() != nil {
		if time.Now().After(deadline) {
			log.Print("giving up")
			return nil // want "every attempt has failed"
		}
		time.Sleep(time.Second)
	}
	return nil
}

func returnsOnlyTheErrorsText(start, limit int64) (string, error) {
	text := ""
	for time.Now().Unix()-start < limit {
		err := try()
		if err == nil {
			return "done", nil
		}
		text = err.Error()
	}
	return text, nil // want "every attempt has failed"
}

type report struct{ err error }

func returnsTheErrorInAReport() (report, error) {
	var r report
	for range 3 {
		if r.err = try(); r.err == nil {
			break
		}
	}
	return r, nil
}
