package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

var errCannotResume = errors.New("the file has changed, or the server cannot resume it")

// A download copies a URL to a writer, and knows how far it has come.
type download struct {
	url     string
	to      io.Writer
	written int64
	etag    string
}

// resume is one attempt: it fetches what is still missing.
func (d *download) resume(ctx context.Context) error {
	resp, err := d.request(ctx)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if err := retryhttp.CheckStatus(resp); err != nil {
		return err
	}
	if d.written == 0 {
		d.etag = resp.Header.Get("ETag")
	} else if !d.continuesWith(resp) {
		return retry.Permanent(errCannotResume)
	}

	n, err := io.Copy(d.to, resp.Body)
	if d.written += n; n > 0 {
		return retry.Progress(err) // nil stays nil
	}
	return err
}

func (d *download) request(ctx context.Context) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, d.url, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept-Encoding", "identity") // offsets count the bytes as they are sent
	if d.written > 0 {
		req.Header.Set("Range", fmt.Sprintf("bytes=%d-", d.written))
		req.Header.Set("If-Range", d.etag)
	}
	return http.DefaultClient.Do(req)
}

// continuesWith reports whether resp is the rest of the same file.
func (d *download) continuesWith(resp *http.Response) bool {
	return resp.StatusCode == http.StatusPartialContent && d.etag != "" && resp.Header.Get("ETag") == d.etag &&
		strings.HasPrefix(resp.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", d.written))
}
