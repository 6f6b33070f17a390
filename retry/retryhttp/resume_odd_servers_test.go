package retryhttp_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

// A bentServer bends HTTP's range rules at random, but its headers always say truly
// which bytes it sends.
type bentServer struct {
	mu       sync.Mutex
	dice     *rand.Rand
	versions [2][]byte // plain
	current  int
	byDate   bool // its validator is Last-Modified, and not ETag
	zips     bool // it compresses on the fly, for a client that accepts that

	requests int
	first    []byte // what the first response holds, as the client is to see it
}

func (s *bentServer) oneIn(n int) bool { return s.dice.IntN(n) == 0 }

func zipped(plain []byte) []byte {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.HuffmanOnly)
	_, _ = w.Write(plain)
	_ = w.Close()
	return out.Bytes()
}

func (s *bentServer) validator(version int) (name, value string) {
	if s.byDate {
		return "Last-Modified", fmt.Sprintf("Fri, 31 Dec 1999 00:00:0%d GMT", version)
	}
	return "Etag", fmt.Sprintf(`"%d"`, version)
}

func (s *bentServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests++
	isFirst := s.requests == 1
	if !isFirst && s.oneIn(15) {
		s.current = 1 - s.current
	}
	name, validator := s.validator(s.current)
	if isFirst || !s.oneIn(20) || s.byDate {
		w.Header().Set(name, validator)
	}
	switch {
	case !isFirst && s.oneIn(10):
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	case r.Header.Get("If-None-Match") == validator:
		w.WriteHeader(http.StatusNotModified)
		return
	}

	content := s.versions[s.current]
	start, end, ranged := s.chooseRange(r, validator, len(content), isFirst)
	status := http.StatusOK
	switch {
	case ranged && start >= len(content):
		w.Header().Set("Content-Range", fmt.Sprint("bytes */", len(content)))
		w.WriteHeader(http.StatusRequestedRangeNotSatisfiable)
		return
	case ranged:
		total := []string{strconv.Itoa(len(content)), "*"}[s.dice.IntN(5)/4]
		w.Header().Set("Content-Range", fmt.Sprintf("bytes %d-%d/%s", start, end-1, total))
		content = content[start:end]
		if !s.oneIn(4) {
			status = http.StatusPartialContent
		}
	}
	if isFirst {
		s.first = content
	}
	if !ranged && s.zips && strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
		content = zipped(content)
		if isFirst && r.Header.Get("Keep-Coding") != "" {
			s.first = content
		}
	}
	s.send(w, status, content)
}

// chooseRange heeds the request's range, or ignores it, or sends one of its own.
func (s *bentServer) chooseRange(r *http.Request, validator string, size int, isFirst bool) (start, end int, ranged bool) {
	last := size - 1
	n, _ := fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-%d", &start, &last)
	end = min(last+1, size)
	ifRange := r.Header.Get("If-Range")
	switch {
	case !isFirst && s.oneIn(6):
		start = s.dice.IntN(size)
		return start, start + 1 + s.dice.IntN(size-start), true
	case n == 0, s.oneIn(5), ifRange != "" && ifRange != validator && s.oneIn(2):
		return 0, size, false
	}
	return start, end, true
}

func (s *bentServer) send(w http.ResponseWriter, status int, content []byte) {
	if s.oneIn(2) {
		w.Header().Set("Content-Length", strconv.Itoa(len(content)))
	}
	w.WriteHeader(status)
	cut := s.requests == 1 || s.oneIn(2)
	if cut {
		content = content[:min(s.dice.IntN(len(content)*5/4+1), len(content))]
	}
	_, _ = w.Write(content)
	_ = http.NewResponseController(w).Flush()
	if cut {
		panic(http.ErrAbortHandler)
	}
}

func TestAServerThatBendsTheRulesGivesTheRightBytesOrAnError(t *testing.T) {
	var servers sync.Map
	s := protocol(1).serve(t, func(w http.ResponseWriter, r *http.Request) {
		server, _ := servers.Load(r.URL.RawQuery)
		server.(*bentServer).ServeHTTP(w, r)
	})
	s.transport.Resume = true
	endings := map[string]int{}
	for seed := range uint64(testutil.Size(250, 4000)) {
		dice := rand.New(rand.NewPCG(seed, 8))
		size := 20 + dice.IntN(40)
		bent := &bentServer{dice: dice, versions: [2][]byte{randomBytes(byte(seed), size), randomBytes(byte(seed+1), size+dice.IntN(2))}}
		bent.byDate, bent.zips = bent.oneIn(3), bent.oneIn(3)
		req := request(t, http.MethodGet, fmt.Sprint(s.URL, "?", seed), nil)
		if start := dice.IntN(size - 1); bent.oneIn(3) {
			req.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", start, start+dice.IntN(size)))
		}
		if bent.oneIn(3) {
			req.Header.Set("Accept-Encoding", "gzip")
			req.Header.Set("Keep-Coding", "1")
		}
		if bent.oneIn(3) {
			req.Header.Set("If-None-Match", `"1"`)
		}
		servers.Store(req.URL.RawQuery, bent)

		got, err := fetch(s.transport, req)

		bent.mu.Lock()
		if !bytes.HasPrefix(bent.first, []byte(got.Body)) || err == nil && len(got.Body) != len(bent.first) || errors.Is(err, io.EOF) {
			t.Errorf("seed %d: got %x, then %v; want %x", seed, got.Body, err, bent.first)
		}
		endings[fmt.Sprintf("resumed %t, whole %t, changed %t", bent.requests > 1, err == nil, errors.Is(err, retryhttp.ErrChanged))]++
		bent.mu.Unlock()
	}
	t.Log(endings)
	if len(endings) < 5 || endings["resumed true, whole true, changed false"] < testutil.Size(250, 4000)/4 {
		t.Error("too few ways of ending, or too few bodies that were resumed whole")
	}
}

func TestResponsesToAResumeThatLeaveADoubt(t *testing.T) {
	const sliceAs200, gzipped = `200|ETag: "a"|Content-Range: bytes 4-9/10`, "|Content-Encoding: gzip"
	for name, tc := range map[string]struct {
		first    string // its body breaks after 0123
		then     []canned
		want     string
		err      error
		noRanges bool // the last request has none
	}{
		"a slice with status 200":  {chunked, []canned{{sliceAs200, "456789", nil}, {chunked, digits, nil}}, digits, nil, true},
		"a stale Content-Range":    {chunked, []canned{{sliceAs200 + "|Content-Length: 10", digits, nil}}, digits, nil, true},
		"a 200 that names it all":  {chunked, []canned{{`200|ETag: "a"|Content-Range: bytes 0-9/10`, digits, nil}}, digits, nil, false},
		"a 206 without its coding": {byETag + gzipped, []canned{{restOfA, "xxxxxx", nil}, {byETag + gzipped, digits, nil}}, digits, nil, true},
		"a 416 without its coding": {chunked + gzipped, []canned{{"416|Content-Range: bytes */4", "", nil}, {chunked + gzipped, digits, nil}}, digits, nil, true},
		"a 206 that runs over":     {chunked, []canned{{sliceAs200, "456789", nil}, {restOfA, "456789xx", nil}}, digits, nil, true},
		"a 304":                    {byETag, []canned{{"304", "", nil}}, "0123", retryhttp.ErrChanged, false},
		"a 416 inside a range":     {`206|ETag: "a"|Content-Range: bytes 0-7/*`, []canned{{"416|Content-Range: bytes */4", "", nil}}, "0123", retryhttp.ErrChanged, false},
	} {
		t.Run(name, func(t *testing.T) {
			transport, requests := canning(t, append([]canned{{tc.first, "0123", errCut}}, tc.then...)...)
			got, err := fetch(transport, request(t, http.MethodGet, fakeURL, nil))
			testutil.Matches(t, err, tc.err)
			testutil.Equal(t, "body", got.Body, tc.want)
			last := (*requests)[len(*requests)-1].Header
			if (last.Get("Range") == "") != tc.noRanges || (last.Get("Accept-Encoding") != "") != tc.noRanges {
				t.Errorf("the last request had the headers %v", last)
			}
		})
	}

	// In each of these, the last answer would give wrong bytes or a short body if it were trusted.
	const decoded = "|Decoded: 1"
	for name, responses := range map[string][]canned{
		"a 416 while decompressing":     {{chunked + decoded, "0123", errCut}, {"416|Content-Range: bytes */4", "", nil}},
		"a slice while decompressing":   {{chunked + decoded, "0123", errCut}, {restOfA + decoded, "xxxxxx", nil}},
		"a short 200 that names it all": {{chunked, "0123", errCut}, {`200|ETag: "a"|Content-Range: bytes 0-9/10`, "012345", nil}},
	} {
		transport, _ := canning(t, responses...)
		got, err := fetch(transport, request(t, http.MethodGet, fakeURL, nil))
		if err == nil || !strings.HasPrefix(digits, got.Body) {
			t.Errorf("%s: %q, then %v", name, got.Body, err)
		}
	}

	transport, _ := canning(t, canned{chunked, "0123", errCut}, canned{sliceAs200, "456789", nil})
	got, err := fetch(transport, request(t, http.MethodGet, fakeURL, nil))
	if got.Body != "0123" || !strings.Contains(fmt.Sprint(err), "does not say clearly") {
		t.Errorf("from a server that only sends slices: %q, then %v", got.Body, err)
	}
}

func TestABodyWhoseRetriesAreHungUpOnDoesNotEndInEOF(t *testing.T) {
	s := protocol(1).serve(t, func(w http.ResponseWriter, r *http.Request) {
		reply(200, "0123", "ETag", `"a"`)(w, r)
		_ = http.NewResponseController(w).Flush()
		abort(w, r)
	}, cut)
	s.transport.Resume = true
	_, err := fetch(s.transport, s.get(t))
	testutil.Matches(t, err, retry.ErrMaxAttempts, io.ErrUnexpectedEOF)
	testutil.Misses(t, err, io.EOF)
}

func TestAnUnbrokenBodyKeepsTrailersThatWereNotDeclared(t *testing.T) {
	s := protocol(2).serve(t, func(w http.ResponseWriter, r *http.Request) {
		reply(200, digits, "ETag", `"a"`, "Content-Length", "10")(w, r)
		_ = http.NewResponseController(w).Flush()
		w.Header().Set(http.TrailerPrefix+"Sum", "45")
	})
	s.transport.Resume = true
	resp, err := s.transport.RoundTrip(s.get(t))
	testutil.OK(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	testutil.OK(t, err)
	testutil.Equal(t, "body and trailer", []string{string(body), resp.Trailer.Get("Sum")}, []string{digits, "45"})
}
