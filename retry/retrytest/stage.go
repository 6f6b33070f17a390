package retrytest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/retrykit/retrykit/internal/adapter"
)

// A Stage is what a scenario makes its calls through, in one run. Any number of the
// scenario's goroutines may use it.
type Stage struct{ run *run }

// Allow accepts a verdict for the calls whose names begin with call, as for a POST that
// only reads. An empty call stands for all. It panics on an unknown verdict.
//
// For a duplicate or a leak, name the call that was repeated or left open. That may be
// another than the one which met the fault.
func (s *Stage) Allow(verdict, call string) {
	if _, known := cures[verdict]; !known {
		panic(fmt.Sprintf("retrytest: Allow: unknown verdict %q: want one of %s",
			verdict, strings.Join(slices.Sorted(maps.Keys(cures)), ", ")))
	}
	s.run.update(func() { s.run.allowed = append(s.run.allowed, allowance{verdict, call}) })
}

type allowance struct{ verdict, prefix string }

type protocol uint8

const (
	overHTTP protocol = iota
	overGRPC
	overSQL
)

// A send is one request or statement that has reached the stage. The run's lock guards it.
type send struct {
	protocol protocol
	label    string // such as "POST /orders/7"
	name     string // the label, with its random parts masked
	host     string
	at       time.Duration // since the run began
	deadline time.Time     // of its context, if that can be seen

	query     string // the URL's, or the text of a statement
	body      []byte // at most mostBodyBytes of it
	bodySize  int
	bodyText  string // the body as words, if they are not its bytes
	bodyKnown bool   // false for one that was not read
	key       string // its idempotency key

	isWrite          bool
	isPartial        bool // it says that its body is only a part, as a resumed upload does
	commits          bool // it is a COMMIT, or a write outside a transaction
	byScenario       bool // it was made on the scenario's own goroutine
	effect           effect
	handled          bool
	status           int // HTTP's, or gRPC's code
	applied          bool
	replySize        int
	holdsReply       bool   // its response's body, or its rows, have not been closed
	holdsTransaction bool   // it is the latest statement of one that has not been ended
	description      string // what came of it, if that is not plain from effect and status
}

// mostBodyBytes is how much of a body tells it from others.
const mostBodyBytes = 64 << 10

func (s *send) addBody(p []byte) {
	s.body = append(s.body, p[:min(len(p), mostBodyBytes-len(s.body))]...)
	s.bodySize += len(p)
}

// leftOpen returns "" if s has left nothing open.
func (s *send) leftOpen() string {
	switch {
	case s.holdsReply && s.protocol == overSQL:
		return "its rows"
	case s.holdsReply:
		return "its response's body"
	case s.holdsTransaction:
		return "its transaction"
	}
	return ""
}

// content returns what tells s from the other calls of its name.
func (s *send) content() string { return s.query + " " + cmp.Or(s.bodyText, string(s.body)) }

// keyIn returns the value of a header that holds an idempotency key, or "".
func keyIn(h http.Header) string {
	for _, name := range slices.Sorted(maps.Keys(h)) {
		lower := strings.ToLower(name)
		value := strings.Join(h[name], ",")
		if (strings.Contains(lower, "idempoten") || lower == "repeatability-request-id") && !adapter.IsBlankKey(value) {
			return value
		}
	}
	return ""
}

const keyNames = `[\w-]*idempoten[\w-]*|client_?(?:request_?)?token|request_?id|\w*deduplication_?id|caller_?reference`

// keyField finds a key in JSON, a form, a query or XML.
var keyField = regexp.MustCompile(`(?i)(?:^|[^\w/])(?:` + keyNames + `)"?\s*[:=>]\s*"?([^"&<,}\s]+)`)

// idempotencyKey returns "" if s has none.
func (s *send) idempotencyKey() string {
	if s.key != "" || s.protocol != overHTTP {
		return s.key
	}
	if found := keyField.FindStringSubmatch(s.content()); found != nil && !slices.Contains([]string{"null", "true", "false"}, found[1]) {
		return found[1]
	}
	return ""
}

const (
	// A run may make so many sends, and sendsPerCall more for each call of its script.
	mostSends    = 1000
	sendsPerCall = 100

	// Once a call has been sent sendsPerCall times, each failure takes this long. A loop
	// with a time limit then reaches it in few more sends.
	slowFailure = 2 * time.Minute
)

// admit records s, and sets its effect. preview, unless nil, returns the body without
// consuming it. admit never returns once the run is over, which stops a loop that spins.
func (r *run) admit(ctx context.Context, s *send, preview func() []byte) {
	if r.script == nil {
		s.byScenario = goroutineID() == r.scenarioID
	} else {
		s.name = r.script.nameOf(s.label)
	}
	var content string
	if r.isTargetsName(s) && r.target.byContent {
		content = r.script.previewOf(s, preview)
	}

	var isOver bool
	var delay time.Duration
	r.update(func() {
		if len(r.sends) == r.sendLimit() && !r.isOver {
			r.isOver = true
			close(r.tooManySends)
		}
		isOver = r.isOver
		if !isOver {
			s.at = time.Since(r.began)
			s.effect = r.effectOn(s, content)
			r.sends = append(r.sends, s)
			delay = r.delayOf(s)
		}
	})
	if isOver {
		select {}
	}
	if delay > 0 {
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
	}
}

func (r *run) sendLimit() int {
	if r.script == nil {
		return mostCalls
	}
	return mostSends + sendsPerCall*len(r.script.calls)
}

func (r *run) isTargetsName(s *send) bool { return r.target != nil && s.name == r.target.sample.name }

// effectOn returns what is to happen to s. content is s's fingerprint, if that is needed and known.
func (r *run) effectOn(s *send, content string) effect {
	switch {
	case r.faulted != nil && r.fault.cancels && !r.isCancelled && r.isTargetsName(s) && s.protocol != overSQL:
		return r.fault.first // until the scenario waits
	case r.faulted != nil && s.protocol != overSQL:
		return r.fault.later
	case r.faulted != nil, !r.isTargetsName(s):
		return unharmed
	}
	r.sendsOfName++
	isTarget := r.sendsOfName == r.target.number
	if content != "" {
		if content != r.target.content {
			return unharmed
		}
		r.sendsOfContent++
		isTarget = r.sendsOfContent == r.target.numberOfContent
	}
	if !isTarget {
		return unharmed
	}
	r.faulted = s
	if r.fault.cancels {
		time.AfterFunc(time.Nanosecond, r.cancelScenario) // virtual time passes only once all goroutines wait
	}
	return r.fault.first
}

// delayOf returns how long s is to take before its effect.
func (r *run) delayOf(s *send) time.Duration {
	if r.isPaced && s.protocol != overSQL && r.transactions == 0 { // a wait under a lock could stop time
		return time.Millisecond
	}
	if s.effect == unharmed {
		return 0
	}
	r.failures[s.name]++
	if r.failures[s.name] > sendsPerCall*max(r.script.sendsOf[s.name], 1) {
		return slowFailure
	}
	return 0
}

// hang returns once ctx has ended.
func (r *run) hang(ctx context.Context) {
	timer := time.AfterFunc(hangFor, r.cancelScenario)
	defer timer.Stop()
	<-ctx.Done()
}
