package retryhttp

import (
	"io"
	"net/http"
	"sync"

	"github.com/retrykit/retrykit/internal/step"
)

// closeWith returns body, which closes scope once it has been closed itself.
func closeWith(body io.ReadCloser, scope *step.Scope) io.ReadCloser {
	if body == http.NoBody {
		scope.Close()
		return body
	}
	scoped := &scopedBody{ReadCloser: body, scope: scope}
	if w, ok := body.(io.Writer); ok {
		return &upgradedBody{scoped, w}
	}
	return scoped
}

type scopedBody struct {
	io.ReadCloser
	scope     *step.Scope
	closeOnce sync.Once
}

func (b *scopedBody) Close() (err error) {
	defer b.scope.Close()
	b.closeOnce.Do(func() { err = b.ReadCloser.Close() })
	return err
}

// An upgradedBody is the two-way connection that follows a 101.
type upgradedBody struct {
	*scopedBody
	io.Writer
}

// CloseWrite is how httputil.ReverseProxy passes on a half-close.
func (b *upgradedBody) CloseWrite() error {
	if conn, ok := b.Writer.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return http.ErrNotSupported
}
