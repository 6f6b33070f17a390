package retry

import (
	"cmp"
	"context"
	"iter"
	"sync"

	"github.com/retrykit/retrykit/internal/ctxend"
	"github.com/retrykit/retrykit/internal/mark"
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
// where the stream or the attempt began. So a source with no cursor, struct{}, is
// retried only until its first item.
//
// A failure is final too if the attempt has sent a write, as an adapter notes, since
// the cursor last moved.
//
// Cursors are compared by value, through pointers and interfaces, and by the
// method Equal of any part that has one, as [time.Time] does. Do not change a cursor
// in place once it has been sent. One that is unequal to itself never counts as
// moved, and an interface that holds a slice or a map makes a failure final.
func Stream[T any, C comparable](ctx context.Context, p Policy, from C,
	fn func(ctx context.Context, from C, feed *Feed[T, C]) error,
) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var c call
		c.notes = p.newNotes(ctx)
		place := &place[C]{at: from, from: from}
		for more := c.begin(ctx, &p); more; more = c.again() {
			place.startAttempt()
			feed := &Feed[T, C]{scope: c.startLastingAttempt(), notes: c.notes, place: place, yield: yield}
			err := feed.run(ctx, fn)
			if err == nil {
				c.last = outcome{verdict: answered}
				p.Host.answered()
				break
			}
			advanced, whyNot := place.afterFailure()
			if whyNot != nil {
				failure := step.FailureOf(err)
				failure.Forbid(cmp.Or(failure.Why, whyNot))
				err = failure
			}
			c.classify(&c.last, err, feed.scope)
			if whyNot != nil && place.sent && !p.Idempotent { // a loop further out would repeat the items too
				step.BeginNote(ctx, mark.Delivered, nil).End(true)
			}
			if advanced {
				c.last.advanced()
			}
		}
		if err := c.end(); err != nil {
			var zero T
			yield(zero, err)
		}
	}
}

// Feed takes the items of one attempt of a [Stream]. Its methods may be called
// from any goroutine, but not from two at once, and do nothing once the attempt
// has ended. If fn returns during a Send, the attempt ends when that Send does.
type Feed[T any, C comparable] struct {
	scope   *step.Scope
	notes   *step.Notes
	place   *place[C]
	yield   func(T, error) bool
	stopped bool // by the consumer

	// Send and Skip hold inUse as readers, so that a Skip may happen inside a Send.
	// The end of the attempt takes it as the writer.
	inUse sync.RWMutex
}

// Send runs the consumer's loop body on item. next is the cursor at which to
// resume after item; where several items share a cursor, pass the old one until
// the last of them. If Send returns false, fn must stop and return.
func (f *Feed[T, C]) Send(item T, next C) bool {
	f.inUse.RLock()
	defer f.inUse.RUnlock()
	if f.scope.Pause() != nil {
		return false
	}
	f.forgetNotesIfMoving(next)
	f.place.send(next)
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
	f.inUse.RLock()
	defer f.inUse.RUnlock()
	if f.scope.Pause() == nil {
		f.forgetNotesIfMoving(next)
		f.place.at = next
		f.scope.Restart()
	}
}

// forgetNotesIfMoving drops what was done before next, since a retry resumes there.
func (f *Feed[T, C]) forgetNotesIfMoving(next C) {
	if f.notes.Find(mark.SideEffects) != nil && !f.place.isAt(next) {
		f.notes.Forget()
	}
}

// run makes the attempt, and returns nil only if the stream is at its end or
// the consumer wants no more.
func (f *Feed[T, C]) run(ctx context.Context, fn func(context.Context, C, *Feed[T, C]) error) (err error) {
	defer func() { // after a panic too, so that no Send outlives the consumer's loop
		f.inUse.Lock()
		defer f.inUse.Unlock()
		// ctx tells its children one by one, so fn's source may have heard before scope.
		ended := cmp.Or(f.scope.Pause(), ctxend.Err(ctx))
		f.scope.Close()
		switch {
		case f.stopped:
			err = nil
		case err == nil:
			err = ended
		}
	}()
	return fn(f.scope, f.place.at, f)
}
