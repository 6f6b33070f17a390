package retryhttp_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

// canned is a response whose body ends with end, or with io.EOF if that is nil.
// head is the status and then header lines, with | between them.
type canned struct {
	head, body string
	end        error
}

const (
	digits    = "0123456789"
	yesterday = "Fri, 31 Dec 1999 00:00:00 GMT"
	today     = "Sat, 01 Jan 2000 00:00:00 GMT"
	byETag    = `200|ETag: "a"|Content-Length: 10`
	byDate    = "200|Last-Modified: " + yesterday + "|Date: " + today + "|Content-Length: 10"
	chunked   = `200|ETag: "a"`
	restOfA   = `206|ETag: "a"|Content-Range: bytes 4-9/10`
)

var errCut = io.ErrUnexpectedEOF

// canning returns a resuming Transport that answers with each response in turn,
// the last for ever, and the requests that it gets.
func canning(t *testing.T, responses ...canned) (*retryhttp.Transport, *[]*http.Request) {
	var requests []*http.Request
	base := roundTripFunc(func(req *http.Request) (*http.Response, error) {
		requests = append(requests, req)
		c := responses[min(len(requests), len(responses))-1]
		lines := strings.Split(c.head, "|")
		body := &spiedBody{Reader: io.MultiReader(strings.NewReader(c.body), iotest.ErrReader(cmp.Or(c.end, io.EOF)))}
		t.Cleanup(func() { testutil.Eventually(t, "every body is closed", body.closed.Load) })
		resp := &http.Response{Header: http.Header{}, Body: body, ContentLength: -1}
		resp.StatusCode, _ = strconv.Atoi(lines[0])
		for _, line := range lines[1:] {
			name, value, _ := strings.Cut(line, ": ")
			resp.Header.Set(name, value)
		}
		if length, err := strconv.ParseInt(resp.Header.Get("Content-Length"), 10, 64); err == nil {
			resp.ContentLength = length
		}
		resp.Uncompressed = resp.Header.Get("Decoded") != ""
		return resp, nil
	})
	return &retryhttp.Transport{Base: base, Resume: true, Policy: retry.Policy{Backoff: retry.Constant(0)}}, &requests
}

func TestHowABodyIsResumed(t *testing.T) {
	const changed, notResumed = "resource changed", "^unexpected EOF$"
	for name, tc := range map[string]struct {
		first string // its body breaks after 0123
		then  []canned
		want  string
		err   string // a pattern
	}{
		"a 206":                      {byETag, []canned{{restOfA, "456789", nil}}, digits, ""},
		"in another spelling":        {byETag, []canned{{`206|ETag: "a"|Content-Range: Bytes  4-9/*|Content-Encoding: Identity`, "456789", nil}}, digits, ""},
		"Range is ignored":           {byETag, []canned{{byETag, digits, nil}}, digits, ""},
		"an early range":             {byETag, []canned{{`206|ETag: "a"|Content-Range: bytes 2-9/10`, "23456789", nil}}, digits, ""},
		"a short range":              {byETag, []canned{{`206|ETag: "a"|Content-Range: bytes 4-5/10`, "45xx", nil}, {byETag, digits, nil}}, digits, ""},
		"an early end":               {byETag, []canned{{restOfA, "45", nil}, {byETag, digits, nil}}, digits, ""},
		"an end while skipping":      {chunked, []canned{{chunked, "01", nil}, {chunked, digits, nil}}, digits, ""},
		"a break at the end":         {byETag, []canned{{restOfA, "456789", errCut}, {"404", "", nil}}, digits, ""},
		"a 503 between":              {byETag, []canned{{"503", "busy", nil}, {restOfA, "456789", nil}}, digits, ""},
		"a length learnt late":       {chunked, []canned{{restOfA, "45", nil}, {byETag, digits, nil}}, digits, ""},
		"a length never given":       {chunked, []canned{{`206|ETag: "a"|Content-Range: bytes 4-5/*`, "45", nil}, {chunked, digits, nil}}, digits, ""},
		"a 416 at the end":           {chunked, []canned{{"416|Content-Range: bytes */4", "", nil}}, "0123", ""},
		"a 206 without its date":     {byDate, []canned{{"206|Content-Range: bytes 4-9/10", "456789", nil}}, digits, ""},
		"a date one second old":      {"200|Last-Modified: Fri, 31 Dec 1999 23:59:59 GMT|Date: " + today, []canned{{"206|Content-Range: bytes 4-9/10", "456789", nil}}, digits, ""},
		"the date in another form":   {byDate, []canned{{"200|Last-Modified: Friday, 31-Dec-99 00:00:00 GMT", digits, nil}}, digits, ""},
		"net/http is decompressing":  {chunked + "|Decoded: 1", []canned{{chunked + "|Decoded: 1", digits, nil}}, digits, ""},
		"another ETag":               {byETag, []canned{{`200|ETag: "b"|Content-Length: 10`, "abcdefghij", nil}}, "0123", changed},
		"the ETag has become weak":   {byETag, []canned{{`200|ETag: W/"a"`, digits, nil}}, "0123", changed},
		"a 206 without its ETag":     {byETag, []canned{{"206|Content-Range: bytes 4-9/10", "456789", nil}}, "0123", changed},
		"another date":               {byDate, []canned{{"206|Content-Range: bytes 4-9/10|Last-Modified: " + today, "efghij", nil}}, "0123", changed},
		"a 200 without its date":     {byDate, []canned{{"200", digits, nil}}, "0123", changed},
		"another length":             {byETag, []canned{{`206|ETag: "a"|Content-Range: bytes 4-10/11`, "456789x", nil}}, "0123", changed},
		"shorter than what was read": {chunked, []canned{{chunked + "|Content-Length: 2", "01", nil}}, "0123", changed},
		"another coding":             {byETag, []canned{{restOfA + "|Content-Encoding: br", "456789", nil}}, "0123", changed},
		"no longer decompressed":     {chunked + "|Decoded: 1", []canned{{chunked, digits, nil}}, "0123", changed},
		"a 416 too early":            {byETag, []canned{{"416|Content-Range: bytes */4", "", nil}}, "0123", changed},
		"a 416 of another length":    {chunked, []canned{{"416|Content-Range: bytes */3", "", nil}}, "0123", changed},
		"a 416 of another ETag":      {chunked, []canned{{`416|Content-Range: bytes */4|ETag: "b"`, "", nil}}, "0123", changed},
		"a 412":                      {byETag, []canned{{"412", "", nil}}, "0123", changed},
		"a late range":               {byETag, []canned{{`206|ETag: "a"|Content-Range: bytes 5-9/10`, "56789", nil}}, "0123", "asked for byte 4.*bytes 5-9/10"},
		"no Content-Range":           {byETag, []canned{{`206|ETag: "a"`, "456789", nil}}, "0123", "malformed Content-Range"},
		"a range that runs backward": {byETag, []canned{{`206|ETag: "a"|Content-Range: bytes 4-3/10`, "", nil}}, "0123", "Content-Range .* contradicts itself"},
		"a range past the length":    {byETag, []canned{{`206|ETag: "a"|Content-Range: bytes 4-10/10`, "", nil}}, "0123", "Content-Range .* contradicts itself"},
		"a wrong Content-Length":     {byETag, []canned{{restOfA + "|Content-Length: 5", "45678", nil}}, "0123", "Content-Range .* contradicts a Content-Length"},
		"a 404":                      {byETag, []canned{{"404", "gone", nil}}, "0123", "^HTTP 404"},
		"a redirect":                 {byETag, []canned{{"302|Location: /new", "moved", nil}}, "0123", "^HTTP 302"},
		"a 503 for ever":             {byETag, []canned{{"503", "busy", nil}}, "0123", "gave up after 4 attempts.*HTTP 503"},
		"told not to retry":          {byETag, []canned{{"503|X-Should-Retry: false", "", nil}, {byETag, digits, nil}}, "0123", "HTTP 503"},
		"a weak ETag":                {byDate + `|ETag: W/"a"`, nil, "0123", notResumed},
		"no validator":               {"200", nil, "0123", notResumed},
		"a date that is too recent":  {"200|Last-Modified: " + today + "|Date: " + today, nil, "0123", notResumed},
		"a date and no Date":         {"200|Last-Modified: " + yesterday, nil, "0123", notResumed},
		"several ranges":             {`206|ETag: "a"|Content-Type: multipart/byteranges`, nil, "0123", notResumed},
		"another status":             {`203|ETag: "a"`, nil, "0123", notResumed},
	} {
		t.Run(name, func(t *testing.T) {
			transport, requests := canning(t, append([]canned{{tc.first, "0123", errCut}}, tc.then...)...)

			got, err := fetch(transport, request(t, http.MethodGet, fakeURL, nil))

			testutil.Equal(t, "body", got.Body, tc.want)
			if !regexp.MustCompile(cmp.Or(tc.err, "^<nil>$")).MatchString(fmt.Sprint(err)) {
				t.Errorf("error %v, want %q", err, tc.err)
			}
			testutil.Equal(t, "ErrChanged", errors.Is(err, retryhttp.ErrChanged), tc.err == changed)
			testutil.Equal(t, "asked again", len(*requests) > 1, tc.then != nil)
		})
	}
}

func TestA416WithNoLengthIsNotAnEmptyBody(t *testing.T) {
	transport, _ := canning(t, canned{chunked, "", errCut}, canned{"416", "", nil})
	_, err := fetch(transport, request(t, http.MethodGet, fakeURL, nil))
	testutil.Matches(t, err, retryhttp.ErrChanged)
}

func TestWhatAResumingRequestAsksFor(t *testing.T) {
	for name, tc := range map[string]struct {
		own   http.Header
		first canned
		want  http.Header
		body  string
	}{
		"by ETag":       {nil, canned{byETag, "0123", errCut}, http.Header{"Range": {"bytes=4-"}, "If-Range": {`"a"`}}, digits},
		"by date":       {http.Header{"Accept": {"*/*"}}, canned{byDate, "0123", errCut}, http.Header{"Accept": {"*/*"}, "Range": {"bytes=4-"}, "If-Range": {yesterday}}, digits},
		"decompressing": {http.Header{}, canned{chunked + "|Decoded: 1", "0123", errCut}, http.Header{}, digits},
		"inside the caller's range": {
			http.Header{"range": {"bytes=2-7"}}, canned{`206|ETag: "a"|Content-Range: bytes 2-7/10`, "23", errCut},
			http.Header{"Range": {"bytes=4-7"}, "If-Range": {`"a"`}}, "234567",
		},
	} {
		whole := canned{strings.Replace(tc.first.head, "206", "200", 1), digits, nil}
		transport, requests := canning(t, tc.first, whole)
		req := request(t, http.MethodGet, fakeURL, nil)
		req.Header = tc.own.Clone()

		resp, err := transport.RoundTrip(req)
		testutil.OK(t, err)
		testutil.OK(t, iotest.TestReader(resp.Body, []byte(tc.body)))

		testutil.Equal(t, name, (*requests)[1].Header, tc.want)
		testutil.Equal(t, "the caller's header", req.Header, tc.own)
	}
}

func TestWhichRequestsAreResumed(t *testing.T) {
	for name, change := range map[string]func(*retryhttp.Transport, *http.Request){
		"without Resume": func(tr *retryhttp.Transport, _ *http.Request) { tr.Resume = false },
		"refused": func(tr *retryhttp.Transport, _ *http.Request) {
			tr.Idempotent = func(*http.Request) bool { return false }
		},
		"a PUT":       func(_ *retryhttp.Transport, req *http.Request) { req.Method = http.MethodPut },
		"a HEAD":      func(_ *retryhttp.Transport, req *http.Request) { req.Method = http.MethodHead },
		"with a body": func(_ *retryhttp.Transport, req *http.Request) { req.Body = io.NopCloser(zeros{}) },
	} {
		transport, _ := canning(t, canned{byETag, "0123", errCut}, canned{restOfA, "456789", nil})
		req := request(t, http.MethodGet, fakeURL, nil)
		change(transport, req)
		_, err := fetch(transport, req)
		if !errors.Is(err, errCut) {
			t.Errorf("%s: got %v, want the cut", name, err)
		}
	}
}

func TestOnlyABodyThatBreaksAddsEvents(t *testing.T) {
	for first, want := range map[canned][]int{{byETag, digits, nil}: {0, 1, 1, 1}, {byETag, "0123", errCut}: {1, 2, 3, 2}} {
		transport, _ := canning(t, first, canned{restOfA, "456789", nil})
		budget := &retry.Budget{Burst: 5, Ratio: 1, PerSecond: -1}
		spend := func() int {
			fn := testutil.Always(errCut)
			_ = retry.Run(t.Context(), retry.Policy{Budget: budget, Backoff: retry.Constant(0)}, fn.Run)
			return fn.Calls() - 1
		}
		spend()
		transport.Policy.Budget = budget
		rec := testutil.Record(&transport.Policy)
		_, err := fetch(transport, request(t, http.MethodGet, fakeURL, nil))
		testutil.OK(t, err)
		testutil.Equal(t, "retries, calls, records, budget earned", []int{len(rec.Retries), len(rec.Done), len(rec.Lines()), spend()}, want)
	}
}

func TestALongSkipDoesNotTripAttemptTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport, _ := canning(t, canned{byETag, "012345678", errCut}, canned{byETag, digits, nil})
		base := transport.Base
		transport.Policy.AttemptTimeout = 2 * time.Second
		transport.Base = roundTripFunc(func(req *http.Request) (*http.Response, error) {
			resp, err := base.RoundTrip(req)
			body := resp.Body.(*spiedBody)
			fast := body.Reader
			body.Reader = readerFunc(func(p []byte) (int, error) { time.Sleep(time.Second); return fast.Read(p[:1]) })
			return resp, err
		})
		resp, err := transport.RoundTrip(request(t, http.MethodGet, fakeURL, nil))
		testutil.OK(t, err)
		for i := range digits {
			buf := make([]byte, 1)
			n, _ := resp.Body.Read(buf)
			testutil.Equal(t, "a Read", string(buf[:n]), digits[i:i+1])
		}
	})
}

func FuzzContentRange(f *testing.F) {
	for _, seed := range []string{
		"bytes 4-9/10", "bytes 0-9/*", "bytes 5-9/10", "bytes 4-9", "bytes */10", "bytes -4-9/10", "bytes 4-9/10, 0-1/10", "items 4-9/10", "",
		"bytes 4-9223372036854775807/*", "bytes 4-9/99999999999999999999", "bytes +4-9/10", "bytes 04-09/010",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		value = strings.ReplaceAll(value, "|", "")
		// The server sends what its header says, where a lenient reader can tell.
		var first uint
		_, _ = fmt.Sscanf(strings.TrimLeft(strings.ToLower(strings.TrimSpace(value)), "bytes"), "%d", &first)
		transport, _ := canning(t, canned{byETag, "0123", errCut}, canned{`206|ETag: "a"|Content-Range: ` + value, digits[min(first, 10):], nil})

		got, err := fetch(transport, request(t, http.MethodGet, fakeURL, nil))

		if !strings.HasPrefix(digits, got.Body) || (err == nil) != (got.Body == digits) {
			t.Errorf("%q: %q, then %v", value, got.Body, err)
		}
	})
}

func randomBytes(seed byte, n int) []byte {
	content := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(content)
	return content
}

// fileServer serves the content that is current as /f, by Last-Modified.
func fileServer(current *atomic.Pointer[fstest.MapFile]) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		http.FileServerFS(fstest.MapFS{"f": current.Load()}).ServeHTTP(w, r)
	}
}

func (s *server) resuming(t *testing.T, plan testutil.Plan) (*testutil.Proxy, *http.Request) {
	s.transport.Resume, s.transport.Policy.MaxElapsed = true, time.Minute
	return s.behind(t, plan), request(t, http.MethodGet, s.URL+"/f", nil)
}

func TestAFileServersFileIsWholeThrough100Cuts(t *testing.T) {
	var file atomic.Pointer[fstest.MapFile]
	file.Store(&fstest.MapFile{Data: randomBytes(1, 6<<20), ModTime: time.Unix(1e9, 0)})
	overBoth(t, func(t *testing.T, p protocol) {
		var got bytes.Buffer
		s := p.serve(t, fileServer(&file))
		s.transport.Base = roundTripFunc(func(req *http.Request) (*http.Response, error) {
			if asked := req.Header.Get("Range"); got.Len() > 0 {
				testutil.Equal(t, "Range", asked, fmt.Sprintf("bytes=%d-", got.Len()))
			}
			return s.base.RoundTrip(req)
		})
		proxy, req := s.resuming(t, testutil.RandomPlan(1, 110, 0, 60<<10, testutil.Cut, testutil.Abort)) // some dials go unused

		resp, err := s.transport.RoundTrip(req)
		testutil.OK(t, err)
		_, err = io.Copy(struct{ io.Writer }{&got}, resp.Body)

		testutil.OK(t, err)
		testutil.Whole(t, got.Bytes(), file.Load().Data)
		testutil.AtLeast(t, "cuts", proxy.Faults.Load(), 100)
	})
}

func TestAServerThatIgnoresRangeAndGoesSilent(t *testing.T) {
	content := string(randomBytes(1, 1<<20))
	overBoth(t, func(t *testing.T, p protocol) {
		s := p.serve(t, reply(200, content, "ETag", `"a"`))
		faults := testutil.RandomPlan(2, 6, 10<<10, 900<<10, testutil.Cut, testutil.Stall)
		firstStall := once()
		proxy, req := s.resuming(t, func(n int) (testutil.Fault, int64) {
			fault, after := faults(n)
			if fault == testutil.Stall && p == 2 && !firstStall() { // a second silent connection would be kept for 30 s
				fault = testutil.Cut
			}
			return fault, after
		})
		s.impatient()
		s.transport.Policy.Attempts = 100 // too few for net/http to give up on a silent HTTP/2 connection by itself

		got, err := fetch(s.transport, req)

		testutil.OK(t, err)
		testutil.Whole(t, got.Body, content)
		testutil.AtLeast(t, "faults", proxy.Faults.Load(), 1)
	})
}

func TestAFileThatIsReplacedIsNotSpliced(t *testing.T) {
	overBoth(t, func(t *testing.T, p protocol) {
		var file atomic.Pointer[fstest.MapFile]
		old := randomBytes(1, 1<<20)
		file.Store(&fstest.MapFile{Data: old, ModTime: time.Unix(1e9, 0)})
		s := p.serve(t, fileServer(&file))
		_, req := s.resuming(t, testutil.RandomPlan(1, 1, 500<<10, 500<<10, testutil.Cut))
		s.transport.Policy.OnRetry = func(context.Context, retry.Event) {
			file.Store(&fstest.MapFile{Data: randomBytes(2, 1<<20), ModTime: time.Unix(1e9+1, 0)})
		}

		got, err := fetch(s.transport, req)

		testutil.Matches(t, err, retryhttp.ErrChanged)
		testutil.Begins(t, []byte(got.Body), old)
	})
}

func TestAnExportIsDecodedWholeAndKeepsItsTrailer(t *testing.T) {
	const records = 100_000
	var export bytes.Buffer
	for i := range records {
		fmt.Fprintln(&export, i)
	}
	overBoth(t, func(t *testing.T, p protocol) {
		s := p.serve(t, reply(200, export.String(), "ETag", `"a"`, "Trailer", "Sum", http.TrailerPrefix+"Sum", "1"))
		_, req := s.resuming(t, testutil.RandomPlan(3, 4, 10<<10, 500<<10, testutil.Cut))
		for _, wantTrailer := range []string{"", "1"} { // only the first is cut
			resp, err := s.transport.RoundTrip(req)
			testutil.OK(t, err)
			count := 0
			for decoder := json.NewDecoder(resp.Body); decoder.More(); count++ {
				var record int
				if err := decoder.Decode(&record); err != nil || record != count {
					t.Fatalf("record %d is %d: %v", count, record, err)
				}
			}
			testutil.Equal(t, "records", count, records)
			testutil.Equal(t, "trailer", resp.Trailer.Get("Sum"), wantTrailer)
		}
	})
}
