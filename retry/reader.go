package retry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"github.com/retrykit/retrykit/internal/ctxend"
	"github.com/retrykit/retrykit/internal/errtree"
	"github.com/retrykit/retrykit/internal/mark"
	"github.com/retrykit/retrykit/internal/step"
)

// NewReader returns a reader that goes on where it broke. It calls open at
// offset 0 before it returns, with retries. When a Read of that source fails, it
// closes the source and calls open with the count of bytes delivered. open must
// give the same bytes each time, so pin the version of what it reads.
//
// A source's [io.EOF] is the end. A failure never matches io.EOF: one that held
// it matches [io.ErrUnexpectedEOF] instead. Every later Read returns the failure
// again. An attempt that delivered bytes counts as [Progress], and its retry costs
// no budget. A failure is final if the attempt has sent a write, as an adapter notes,
// since the last byte.
//
// open's context lasts until its source is closed. [Policy.AttemptTimeout] bounds
// open and each Read of the source, but not the time between reads. On that
// timeout, at the end of ctx, and on Close, the source's context ends and the
// source is closed, which frees a Read that is blocked. A source's Close is waited
// for, but no longer than ctx and AttemptTimeout allow.
//
// The reader's whole life is one call, with one OnDone. Close may be called from
// any goroutine. It ends a wait, counts as a success, and returns nil.
func NewReader(ctx context.Context, p Policy,
	open func(ctx context.Context, offset int64) (io.ReadCloser, error),
) (io.ReadCloser, error) {
	r := &reader{open: open}
	r.life, r.stop = context.WithCancel(ctx)
	r.call.life = r.life
	r.call.notes = p.newNotes(r.life)
	if r.call.begin(ctx, &p) {
		r.reopen()
	} else {
		r.fail()
	}
	if r.err != nil {
		return nil, r.err
	}
	r.consumerBegins()
	return r, nil
}

var (
	errReaderClosed = fmt.Errorf("retry: Read after Close: %w", fs.ErrClosed)
	errNoSource     = errors.New("retry: open returned neither a source nor an error")
)

type reader struct {
	open   func(context.Context, int64) (io.ReadCloser, error)
	life   context.Context // ends with the call's context, or on Close
	stop   context.CancelFunc
	closed atomic.Bool

	mu          sync.Mutex // held through a Read
	call        call
	source      *source // nil between attempts, when call.last says how the last one ended
	offset      int64
	alreadyOpen bool      // the source is a step.AlreadyOpen, and has not broken
	idleSince   time.Time // when the consumer last got control; kept only for MaxElapsed
	err         error     // set once the call has ended
}

// A source is what one attempt reads. It is closed when its scope ends.
type source struct {
	io.Reader
	scope    *step.Scope
	closed   chan struct{}
	openedAt int64
}

func (r *reader) Read(p []byte) (n int, err error) {
	r.mu.Lock()
	defer r.endIfClosed()
	defer r.mu.Unlock()
	r.consumerEnds()
	defer r.consumerBegins()
	for r.err == nil {
		switch {
		case r.closed.Load():
			r.succeed(errReaderClosed)
		case len(p) == 0:
			return 0, nil
		case r.source == nil:
			r.reopen()
		default:
			n = r.readSource(p)
			if n > 0 || r.source != nil { // bytes that came with a failure are delivered before its retry
				return n, r.err
			}
		}
	}
	return 0, r.err
}

// consumerBegins and consumerEnds keep the time between reads out of MaxElapsed.
func (r *reader) consumerBegins() {
	if r.call.policy.MaxElapsed > 0 {
		r.idleSince = time.Now()
	}
}

func (r *reader) consumerEnds() {
	if r.call.policy.MaxElapsed > 0 {
		r.call.discount(time.Since(r.idleSince))
	}
}

func (r *reader) readSource(p []byte) (n int) {
	s := r.source
	err := s.scope.Err()
	if err == nil {
		s.scope.Restart()
		n, err = s.Read(p)
		r.offset += int64(n)
		if n > 0 {
			r.call.notes.Forget() // since a retry resumes after these bytes
		}
		switch ended := s.scope.Pause(); err {
		case nil:
			err = ended
		case io.EOF:
			// It may only be the source's answer to being closed, or to the end of a
			// context that has not yet told scope.
			err = cmp.Or(ended, r.call.deadline.Err(r.call.ctx), err)
		}
	}
	switch err {
	case nil:
	case io.EOF:
		r.succeed(io.EOF)
	default:
		r.alreadyOpen = false
		r.closeSource(r.life)
		r.call.classify(&r.call.last, err, s.scope)
		if r.offset > s.openedAt {
			r.call.last.advanced()
		}
	}
	return n
}

// reopen makes attempts until one has a source, or the call has ended.
func (r *reader) reopen() {
	for r.source == nil && r.err == nil {
		more := !r.closed.Load() && (r.call.attempt == 0 || r.call.again())
		switch {
		case r.closed.Load():
			r.succeed(errReaderClosed)
		case more:
			r.openOnce()
		default:
			r.fail()
		}
	}
}

func (r *reader) openOnce() {
	scope := r.call.startLastingAttempt()
	defer func() {
		if r.source == nil {
			scope.Close()
		}
	}()
	opened, err := r.open(scope, r.offset)
	ended := scope.Pause()
	switch {
	case err != nil:
	case opened == nil:
		err = Permanent(errNoSource)
	default:
		r.use(opened, scope)
		err = ended
	}
	if err != nil {
		r.closeSource(r.life)
		r.call.classify(&r.call.last, err, scope)
	}
}

// use makes opened the source.
func (r *reader) use(opened io.ReadCloser, scope *step.Scope) {
	_, r.alreadyOpen = opened.(step.AlreadyOpen)
	closed := make(chan struct{})
	context.AfterFunc(scope, func() {
		defer close(closed)
		_ = opened.Close()
	})
	r.source = &source{Reader: opened, scope: scope, closed: closed, openedAt: r.offset}
}

// closeSource closes the source if there is one, and waits for that while ctx lasts.
func (r *reader) closeSource(ctx context.Context) {
	if r.source != nil {
		r.source.scope.Close()
		ctxend.Await(ctx, r.source.closed, r.call.policy.AttemptTimeout)
		r.source = nil
	}
}

// succeed ends the call. Every later Read returns err.
func (r *reader) succeed(err error) {
	r.closeSource(r.call.ctx)
	r.stop()
	r.call.last = outcome{verdict: answered}
	r.err = err
	if !r.alreadyOpen {
		r.call.policy.Host.answered()
		_ = r.call.end()
	}
}

// fail ends the call with its last outcome, which every later Read returns.
func (r *reader) fail() {
	r.stop()
	r.call.last.err = withoutEOF(r.call.last.err)
	r.err = r.call.last.err // so that the call has ended even if a hook panics
	r.err = r.call.end()
}

// Close does not wait for a Read that is under way, which ends the call itself.
func (r *reader) Close() error {
	r.closed.Store(true)
	r.stop()
	r.endIfClosed()
	return nil
}

// endIfClosed is called by Close after it has set closed, and by Read after it has
// unlocked. If TryLock fails, a Read holds the lock, and will come here later and
// see closed. So one of them ends the call, and Close never waits for a Read, which
// it must not, since a hook inside that Read may be what calls it.
func (r *reader) endIfClosed() {
	if r.closed.Load() && r.mu.TryLock() {
		defer r.mu.Unlock()
		if r.err == nil {
			r.succeed(errReaderClosed)
		}
	}
}

// withoutEOF returns a reader's failure with io.ErrUnexpectedEOF in the place of
// any io.EOF in its tree, which a read loop would take for the end.
func withoutEOF(err error) error {
	if mark.Read(err).Flags.Has(mark.Nil) || !errtree.Is(err, io.EOF) {
		return err
	}
	given, ok := err.(*Error)
	if !ok {
		return &earlyEOF{err}
	}
	e := *given // it may be an inner loop's
	for _, part := range []*error{&e.Last, &e.Reason, &e.cause, &e.previous} {
		*part = withoutEOF(*part)
	}
	return &e
}

// An earlyEOF has no Unwrap, through which errors.Is would find the io.EOF.
type earlyEOF struct{ err error }

func (e *earlyEOF) Error() string      { return "the source failed before its end: " + e.err.Error() }
func (e *earlyEOF) As(target any) bool { return errors.As(e.err, target) }
func (e *earlyEOF) Timeout() bool      { return errtree.IsTimeout(e.err) }

func (e *earlyEOF) Is(target error) bool {
	return target == io.ErrUnexpectedEOF || (target != io.EOF && errtree.Is(e.err, target))
}
