package retry

import (
	"context"
	"errors"
	"iter"

	"github.com/retrykit/retrykit/internal/step"
)

// Stream returns a sequence that resumes where it broke, and gives each item
// once and in order, or an error. fn reads its source from a cursor, passes each
// item to [Feed.Send], and returns nil at the end. After a failure, fn is called
// again with the latest cursor.
//
// Nothing runs until the sequence is ranged over, and each range starts at from.
// A failure is yielded once, last, with a zero item. fn's context ends when fn
// returns, and as soon as the consumer stops; that stop is a success, whatever
// fn returns.
//
// An attempt that moved the cursor counts as [Progress], and its retry costs no
// budget. [Policy.AttemptTimeout] is the longest that fn may go without Send or
// [Feed.Skip]; the consumer's time does not count. Once it has passed, or ctx
// has ended, a nil from fn counts as that error.
//
// A failure is final if resuming would repeat an item: that is, if an item has
// been sent and the cursor is what it was just before the last item, or is back
// at from. So a source with no cursor, struct{}, is retried only until its first
// item. Cursors are compared with ==, so use values and not pointers.
func Stream[T any, C comparable](ctx context.Context, p Policy, from C,
	fn func(ctx context.Context, from C, feed *Feed[T, C]) error,
) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var c call
		place := &place[C]{at: from}
		for more := c.begin(ctx, &p); more; more = c.again() {
			start := place.at
			feed := &Feed[T, C]{scope: c.nextScope(ctx), place: place, yield: yield}
			err := feed.run(fn)
			if _, vetoed := err.(*step.Veto); err != nil && !vetoed && place.wouldRepeat(from) {
				err = &step.Veto{Why: errWouldRepeat, Err: err}
			}
			if c.assess(&c.last, err, feed.scope); place.at != start {
				c.last.advanced()
			}
		}
		if err := c.end(); err != nil {
			var zero T
			yield(zero, err)
		}
	}
}

var errWouldRepeat = errors.New("retry: the stream cannot be resumed, since its cursor would repeat an item")

// A place is how far a stream has got, through all its attempts.
type place[C comparable] struct {
	at     C
	before C // at, just before the last item
	sent   bool
}

func (p *place[C]) wouldRepeat(from C) bool { return p.sent && (p.at == p.before || p.at == from) }

// Feed takes the items of one attempt of a [Stream]. Its methods must not be
// called from two goroutines at once, and do nothing once the attempt has ended.
type Feed[T any, C comparable] struct {
	scope   *step.Scope
	place   *place[C]
	yield   func(T, error) bool
	stopped bool // by the consumer
}

// Send runs the consumer's loop body on item. next is the cursor at which to
// resume after item; where several items share a cursor, pass the old one until
// the last of them. If Send returns false, fn must stop and return.
func (f *Feed[T, C]) Send(item T, next C) bool {
	if f.scope.Pause() != nil {
		return false
	}
	*f.place = place[C]{at: next, before: f.place.at, sent: true}
	if !f.yield(item, nil) {
		f.stopped = true
		f.scope.Close()
		return false
	}
	f.scope.Restart()
	return true
}

// Skip moves the cursor without an item, for a bookmark or an empty page. With
// the current cursor it is a heartbeat, which only restarts AttemptTimeout.
func (f *Feed[T, C]) Skip(next C) {
	if f.scope.Pause() == nil {
		f.place.at = next
		f.scope.Restart()
	}
}

// run makes the attempt, and returns nil only if the stream is at its end or
// the consumer wants no more.
func (f *Feed[T, C]) run(fn func(context.Context, C, *Feed[T, C]) error) error {
	defer f.scope.Close()
	err := fn(f.scope, f.place.at, f)
	switch ended := f.scope.Pause(); {
	case f.stopped:
		return nil
	case err == nil:
		return ended
	}
	return err
}
