package step

import (
	"errors"
	"io"
	"sync"
)

// CloseWith returns body, which closes scope once it has been closed itself.
func CloseWith(body io.ReadCloser, scope *Scope) io.ReadCloser {
	scoped := &ScopedBody{ReadCloser: body, Scope: scope}
	if w, ok := body.(io.Writer); ok {
		return &upgradedBody{scoped, w}
	}
	return scoped
}

// A ScopedBody is the body of a response whose request was sent under Scope.
type ScopedBody struct {
	io.ReadCloser
	Scope     *Scope
	closeOnce sync.Once
}

// Close may be called more than once.
func (b *ScopedBody) Close() (err error) {
	defer b.Scope.Close()
	b.closeOnce.Do(func() { err = b.ReadCloser.Close() })
	return err
}

// An upgradedBody is the two-way connection that follows a 101.
type upgradedBody struct {
	*ScopedBody
	io.Writer
}

// CloseWrite is how httputil.ReverseProxy passes on a half-close.
func (b *upgradedBody) CloseWrite() error {
	if conn, ok := b.Writer.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return errors.ErrUnsupported
}
