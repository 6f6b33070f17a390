package retryriver

import (
	"context"
	"net/http"

	"github.com/retrykit/retrykit/internal/adapter"
	"github.com/retrykit/retrykit/internal/errtree"
	"github.com/retrykit/retrykit/internal/mark"
	"github.com/retrykit/retrykit/internal/neterr"
	"github.com/retrykit/retrykit/internal/step"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

// This file tells from a run's error whether its send may have been applied.

type evidence uint8

const (
	unclear      evidence = iota // the error shows nothing
	maybeApplied                 // or was
	notApplied                   // this run was not
	settled                      // the server has refused the key, so no earlier run was either
)

// evidenceOf takes what adapters have noted during the run too.
func evidenceOf(err error, notes *step.Notes) evidence {
	switch {
	case notes.HasWrite(), mark.Read(err).MaybeApplied():
		return maybeApplied
	case refusesKey(err):
		return settled
	case isRefusal(err), neterr.BeforeSending(err):
		return notApplied
	case isStatus(err), retryhttp.Transient(err), errtree.Is(err, context.Canceled):
		return maybeApplied
	}
	return unclear
}

var (
	isStatus   = retry.As[*retryhttp.StatusError]()
	isThrottle = retryhttp.Status(http.StatusTooManyRequests)

	isRefusal = retry.Where(func(e *retryhttp.StatusError) bool {
		return e.StatusCode/100 == 4 && e.StatusCode != http.StatusRequestTimeout
	})
	refusesKey = retry.Where(func(e *retryhttp.StatusError) bool {
		keyed, _ := step.ReadKeyedStatus(e)
		return keyed && adapter.SettlesKey(e.StatusCode)
	})
	mayStillBeRunning = retry.Where(func(e *retryhttp.StatusError) bool {
		keyed, forbidsRetry := step.ReadKeyedStatus(e)
		return e.StatusCode == http.StatusConflict && keyed && !forbidsRetry
	})
)

// ifCutOff returns what e shows of a run whose context was cancelled, which may have hidden a reply.
func (e evidence) ifCutOff() evidence {
	if e == unclear {
		return maybeApplied
	}
	return e
}
