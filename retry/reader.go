package retry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/retrykit/retrykit/internal/step"
)

// NewReader returns a reader that goes on where it broke. It calls open at
// offset 0 before it returns, with retries. When a Read of that source fails, it
// closes the source and calls open with the count of bytes delivered. open must
// give the same bytes each time, so pin the version of what it reads.
//
// A source's [io.EOF] is the end. A failure is never a plain io.EOF, and every
// later Read returns it again. An attempt that delivered bytes counts as
// [Progress], and its retry costs no budget.
//
// open's context lasts until its source is closed. [Policy.AttemptTimeout] bounds
// open and each Read of the source, but not the time between reads. On that
// timeout, at the end of ctx, and on Close, the source's context ends and the
// source is closed, which frees a Read that is blocked.
//
// The reader's whole life is one call, with one OnDone. Close may be called from
// any goroutine. It ends a wait, counts as a success, and returns nil.
func NewReader(ctx context.Context, p Policy,
	open func(ctx context.Context, offset int64) (io.ReadCloser, error),
) (io.ReadCloser, error) {
	r := &reader{open: open}
	if !r.call.begin(ctx, &p) {
		return nil, r.call.end()
	}
	r.start()
	if r.reopen(); r.err != nil {
		return nil, r.err
	}
	return r, nil
}

// adopt is NewReader for a source that is open already: see step.Loop.
func adopt(ctx context.Context, p Policy, first io.ReadCloser,
	open func(context.Context, int64) (io.ReadCloser, error),
) io.ReadCloser {
	r := &reader{open: open, adopted: true}
	r.call.bind(ctx, &p)
	r.start()
	_ = r.use(first, r.call.nextScope(r.life)) // if ctx has ended, the first Read says so
	return r
}

var (
	errReaderClosed = fmt.Errorf("retry: Read after Close: %w", fs.ErrClosed)
	errNoSource     = errors.New("retry: open returned neither a source nor an error")
	errNotTheEnd    = errors.New("retry: the source failed before its end")
)

type reader struct {
	open    func(context.Context, int64) (io.ReadCloser, error)
	adopted bool
	life    context.Context // ends with the call's context, or on Close
	stop    context.CancelFunc
	closed  atomic.Bool

	mu     sync.Mutex // held through a Read
	call   call
	source *source // nil between attempts, when call.last says how the last one ended
	offset int64
	err    error // set once the call has ended
}

// A source is what one attempt reads.
type source struct {
	io.Reader
	scope    *step.Scope
	close    func() // ends scope, and waits until the source has been closed
	openedAt int64
}

func (r *reader) start() {
	r.life, r.stop = context.WithCancel(r.call.ctx)
	r.call.closed = r.life.Done()
}

func (r *reader) Read(p []byte) (n int, err error) {
	r.mu.Lock()
	defer r.endIfClosed()
	defer r.mu.Unlock()
	for r.err == nil {
		switch {
		case r.closed.Load():
			r.end(success, errReaderClosed)
		case len(p) == 0:
			return 0, nil
		case r.source == nil:
			r.reopen()
		default:
			// Bytes that came with a failure are delivered before its retry.
			if n = r.readSource(p); n > 0 || r.source != nil {
				return n, r.err
			}
		}
	}
	return 0, r.err
}

func (r *reader) readSource(p []byte) (n int) {
	s := r.source
	err := s.scope.Err()
	if err == nil {
		s.scope.Restart()
		n, err = s.Read(p)
		r.offset += int64(n)
		if ended := s.scope.Pause(); ended != nil && (err == nil || err == io.EOF) {
			err = ended // an EOF may only be its answer to being closed
		}
	}
	switch err {
	case nil:
	case io.EOF:
		r.end(success, io.EOF)
	default:
		s.close()
		r.source = nil
		if r.assess(err, s.scope); r.offset > s.openedAt {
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
			r.end(success, errReaderClosed)
		case more:
			r.openOnce()
		default:
			r.end(r.call.last, r.call.last.err)
		}
	}
}

func (r *reader) openOnce() {
	scope := r.call.nextScope(r.life)
	defer func() {
		if r.source == nil {
			scope.Close()
		}
	}()
	switch opened, err := r.open(scope, r.offset); {
	case err != nil:
		_ = scope.Pause()
		r.assess(err, scope)
	case opened == nil:
		r.assess(Permanent(errNoSource), scope)
	default:
		if err := r.use(opened, scope); err != nil { // too late
			r.source.close()
			r.source = nil
			r.assess(err, scope)
		}
	}
}

// use makes opened the source, to be closed when scope ends. It returns scope's error.
func (r *reader) use(opened io.ReadCloser, scope *step.Scope) error {
	closeOnce := sync.OnceFunc(func() { _ = opened.Close() })
	unwatch := context.AfterFunc(scope, closeOnce)
	r.source = &source{Reader: opened, scope: scope, openedAt: r.offset, close: func() {
		unwatch()
		scope.Close()
		closeOnce()
	}}
	return scope.Pause()
}

func (r *reader) assess(err error, scope *step.Scope) {
	last := &r.call.last
	if r.call.assess(last, err, scope); last.err == io.EOF {
		last.err = explain(errNotTheEnd, last.err)
	}
}

// end ends the call with o. Every later Read returns err.
func (r *reader) end(o outcome, err error) {
	if r.source != nil {
		r.source.close()
		r.source = nil
	}
	r.stop()
	r.call.last, r.err = o, err
	if unbroken := r.call.attempt == 1 && o.err == nil; !r.adopted || !unbroken {
		_ = r.call.end()
	}
}

// Close does not wait for a Read that is under way, which ends the call itself.
func (r *reader) Close() error {
	r.closed.Store(true)
	r.stop()
	r.endIfClosed()
	return nil
}

func (r *reader) endIfClosed() {
	if r.closed.Load() && r.mu.TryLock() {
		defer r.mu.Unlock()
		if r.err == nil {
			r.end(success, errReaderClosed)
		}
	}
}
