package retryriver

import (
	"context"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/retrykit/retrykit/retry"
)

// This file waits for the Limiter. It does so in a middleware, since River starts a run's
// timeout only after those.

const longestTurn = time.Minute // that a run waits

// turnKey is a context key. Its value is a turn.
type turnKey struct{}

// A turn is what has come of a wait for the Limiter.
type turn struct{ err error }

func (w *worker[A]) Middleware(*rivertype.JobRow) []rivertype.WorkerMiddleware {
	if w.policy.Limiter == nil {
		return nil
	}
	return []rivertype.WorkerMiddleware{river.WorkerMiddlewareFunc(
		func(ctx context.Context, job *rivertype.JobRow, doInner func(context.Context) error) error {
			if h := historyOf(job); h.Failure != nil || h.startsAfresh { // so fn is not to run
				return doInner(ctx)
			}
			return doInner(context.WithValue(ctx, turnKey{}, turn{awaitTurn(ctx, &w.policy)}))
		})}
}

// awaitTurn returns the middleware's turn. It waits itself if Work was called without that.
func awaitTurn(ctx context.Context, p *retry.Policy) error {
	if p.Limiter == nil {
		return nil
	}
	if taken, ok := ctx.Value(turnKey{}).(turn); ok {
		return taken.err
	}
	ctx, cancel := context.WithTimeout(ctx, longestTurn)
	defer cancel()
	return p.Limiter.Wait(ctx)
}
