package recipes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

// A File is an *os.File, or one of an SFTP or SMB client.
type File interface {
	io.ReadSeekCloser
	Stat() (fs.FileInfo, error)
}

func readRemote(ctx context.Context, p retry.Policy, pinned fs.FileInfo, open func(context.Context) (File, error)) (io.ReadCloser, error) {
	return retry.NewReader(ctx, p, func(ctx context.Context, offset int64) (io.ReadCloser, error) {
		file, err := open(ctx)
		if err != nil {
			return nil, err
		}
		info, err := file.Stat()
		if err == nil && (info.Size() != pinned.Size() || !info.ModTime().Equal(pinned.ModTime())) {
			err = retry.Permanent(errors.New("the file has changed"))
		}
		if err == nil {
			_, err = file.Seek(offset, io.SeekStart)
		}
		if err != nil {
			return nil, errors.Join(err, file.Close())
		}
		return file, nil
	})
}

// A staleFile fails after one Read, as one on a share that keeps being remounted would.
type staleFile struct {
	*os.File
	read bool
}

func (f *staleFile) Read(p []byte) (int, error) {
	if f.read {
		return 0, syscall.ESTALE
	}
	f.read = true
	return f.File.Read(p)
}

func TestARemoteFileIsReadWholeOrFoundChanged(t *testing.T) {
	for _, tc := range []struct{ size, changeAt int }{{0, 0}, {10, 0}, {10 << 20, 0}, {10 << 20, 3}} {
		name, content := filepath.Join(t.TempDir(), "f"), strings.Repeat("0123456789", tc.size/10)
		testutil.OK(t, os.WriteFile(name, []byte(content), 0o600))
		pinned, err := os.Stat(name)
		testutil.OK(t, err)
		opens := 0
		r, err := readRemote(t.Context(), retry.Policy{Backoff: retry.Constant(0)}, pinned, func(context.Context) (File, error) {
			opens++
			if opens == tc.changeAt {
				testutil.OK(t, os.Chtimes(name, time.Time{}, time.Unix(1, 0)))
			}
			file, err := os.Open(name)
			return &staleFile{File: file}, err
		})
		testutil.OK(t, err)

		got, err := io.ReadAll(r)

		if !strings.HasPrefix(content, string(got)) || (err == nil) != (len(got) == len(content)) || (err == nil) != (tc.changeAt == 0) {
			t.Errorf("%+v: %d bytes, then %v", tc, len(got), err)
		}
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

var downloads = &http.Client{Transport: &retryhttp.Transport{Resume: true, Base: roundTripper(http.DefaultClient.Do)}}

func TestABaseThatFollowsRedirectsGetsAFreshLinkForEachResume(t *testing.T) {
	const content = "0123456789"
	var links atomic.Int64
	mux := http.NewServeMux()
	mux.HandleFunc("/file", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "/signed/"+strconv.FormatInt(links.Add(2), 10), http.StatusFound)
	})
	mux.HandleFunc("/signed/{link}", func(w http.ResponseWriter, r *http.Request) {
		if r.PathValue("link") != strconv.FormatInt(links.Add(1)-1, 10) { // a link works once
			w.WriteHeader(http.StatusForbidden)
			return
		}
		w.Header().Set("ETag", `"a"`)
		w.Header().Set("Content-Type", "text/plain")
		whole := strings.NewReader(content)
		http.ServeContent(w, r, "", time.Time{}, struct {
			io.Reader
			io.Seeker
		}{io.LimitReader(whole, 4), whole})
	})
	server := httptest.NewServer(mux)
	defer server.Close()

	plain := &http.Client{Transport: &retryhttp.Transport{Resume: true}}
	for client, want := range map[*http.Client]string{downloads: content + " <nil>", plain: "0123 HTTP 403 Forbidden"} {
		resp, err := client.Get(server.URL + "/file")
		testutil.OK(t, err)
		got, err := io.ReadAll(resp.Body)
		testutil.OK(t, resp.Body.Close())
		testutil.Equal(t, "download", fmt.Sprint(string(got), " ", err), want)
	}
}
