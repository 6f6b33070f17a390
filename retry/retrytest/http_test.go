package retrytest_test

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/internal/testutil/rehearsal"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
	"github.com/retrykit/retrykit/retry/retrytest"
)

// A loop is a retry loop written by hand, with a switch for each bug.
type loop struct {
	noKey, newKeys, keyInBody                       bool
	oneReader, oneBuffer, skipsAByte                bool
	returnsNil, ignoresReadError, ignoresRetryAfter bool
	noWait, noLimit, sleeps, jitteredSleep          bool
	noContext, keepsFailures, keepsAll, usesNil     bool
}

// shop charges once for each key, and answers with a receipt that has random parts.
func shop() http.Handler {
	var mu sync.Mutex
	receipts := map[string]string{}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		var order struct{ ClientToken string }
		if r.Method == http.MethodPost && json.NewDecoder(r.Body).Decode(&order) != nil {
			http.Error(w, "no order", http.StatusBadRequest)
			return
		}
		key := cmp.Or(r.Header.Get("Idempotency-Key"), order.ClientToken, rand.Text())
		if receipts[key] == "" {
			receipts[key] = fmt.Sprintf("receipt %s of %v for five euros, with many thanks for your order", rand.Text(), time.Now())
		}
		_, _ = io.WriteString(w, receipts[key])
	})
}

func (l loop) pay(ctx context.Context, s *retrytest.Stage) (receipt string, err error) {
	client := s.Client(shop())
	key := rand.Text()
	url := "https://shop.test/orders/" + rand.Text() + "/pay"
	order := fmt.Sprintf(`{"id":%q,"at":%q,"cents":500}`, rand.Text(), time.Now().Format(time.RFC1123))
	if l.keyInBody {
		order = fmt.Sprintf(`{"ClientToken": %q, "cents": 500}`, key)
	}
	shared := strings.NewReader(order)
	var buffer bytes.Buffer
	for attempt := 0; attempt < 4 || l.noLimit; attempt++ {
		var body io.Reader = strings.NewReader(order)
		switch {
		case l.oneReader:
			body = shared
		case l.oneBuffer:
			buffer.WriteString(order)
			body = bytes.NewReader(buffer.Bytes())
		case l.skipsAByte:
			body = strings.NewReader(order[attempt:])
		}
		if l.newKeys {
			key = rand.Text()
		}
		var asked time.Duration
		if receipt, asked, err = l.send(ctx, client, url, key, body); err == nil {
			return receipt, nil
		}
		if err := l.wait(ctx, asked); err != nil {
			return "", err
		}
	}
	if l.returnsNil {
		return "", nil
	}
	return "", err
}

func (l loop) send(ctx context.Context, client *http.Client, url, key string, body io.Reader) (string, time.Duration, error) {
	if l.noContext {
		ctx = context.WithoutCancel(ctx)
	}
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, body)
	if !l.noKey && !l.keyInBody {
		req.Header.Set("Idempotency-Key", key)
	}
	resp, err := client.Do(req)
	if err != nil && !l.usesNil {
		return "", 0, err
	}
	failed := resp.StatusCode != http.StatusOK
	if !l.keepsAll && (!failed || !l.keepsFailures) {
		defer resp.Body.Close()
	}
	if failed {
		seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
		return "", time.Duration(seconds) * time.Second, errors.New(resp.Status)
	}
	receipt, err := io.ReadAll(resp.Body)
	if l.ignoresReadError {
		err = nil
	}
	return string(receipt), 0, err
}

func (l loop) wait(ctx context.Context, asked time.Duration) error {
	wait := time.Second
	if l.noWait {
		wait = 0
	}
	if l.jitteredSleep {
		wait = 2*time.Millisecond + mathrand.N(200*time.Millisecond)
	}
	if !l.ignoresRetryAfter {
		wait = max(wait, asked)
	}
	if l.sleeps || l.jitteredSleep {
		time.Sleep(wait)
		return ctx.Err()
	}
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	}
	return ctx.Err()
}

const pay = "POST /orders/{id}/pay: "

func TestEachPlantedBugIsFound(t *testing.T) {
	for name, tc := range map[string]struct {
		loop loop
		want string
	}{
		"no key":                {loop{noKey: true}, "lost: duplicate"},
		"a key for each send":   {loop{newKeys: true}, "504: duplicate"},
		"one reader":            {loop{oneReader: true}, "503: body"},
		"one buffer":            {loop{oneBuffer: true}, "503: body"},
		"one buffer, unread":    {loop{oneBuffer: true}, "refused: body"},
		"a short body":          {loop{skipsAByte: true}, "lost: body"},
		"nil at the end":        {loop{returnsNil: true}, "outage: swallowed"},
		"half a reply":          {loop{ignoresReadError: true}, "cut: swallowed"},
		"no Retry-After":        {loop{ignoresRetryAfter: true}, "429: retry-after"},
		"no wait":               {loop{noWait: true}, "down: backoff"},
		"no limit":              {loop{noLimit: true}, "outage: endless"},
		"no context":            {loop{noContext: true}, "hang: endless"},
		"time.Sleep":            {loop{sleeps: true}, "cancel: context"},
		"a sleep with jitter":   {loop{jitteredSleep: true}, "cancel: context"},
		"a failure's body":      {loop{keepsFailures: true}, "503: leak"},
		"every body":            {loop{keepsAll: true}, "none: leak"},
		"a nil response in use": {loop{usesNil: true}, "refused: panic"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var also []string
			if tc.loop.sleeps || tc.loop.jitteredSleep {
				also = []string{"context"}
			}
			rehearsal.Finds(t, tc.loop.pay, pay+tc.want, also...)
		})
	}
	t.Run("no wait and no limit", func(t *testing.T) {
		rehearsal.Finds(t, loop{noWait: true, noLimit: true}.pay, pay+"down: endless", "backoff")
	})
}

func TestTheCorrectTwinsAreClean(t *testing.T) {
	retrytest.Rehearse(t, loop{}.pay)
	rehearsal.Clean(t, loop{keyInBody: true}.pay)
}

func fetch(ctx context.Context, client *http.Client, method, path, body string, header ...string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, method, "http://shop.test"+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	resp, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	return string(reply), errors.Join(err, retryhttp.CheckStatus(resp))
}

func through(t *retryhttp.Transport, s *retrytest.Stage, h http.Handler) *http.Client {
	t.Base = s.Client(h).Transport
	return &http.Client{Transport: t}
}

func TestOurTransportIsClean(t *testing.T) {
	content := strings.Repeat("0123456789", 1000)
	file := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"1"`)
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
	})
	for name, transport := range map[string]func() *retryhttp.Transport{
		"zero":   func() *retryhttp.Transport { return &retryhttp.Transport{} },
		"Buffer": func() *retryhttp.Transport { return &retryhttp.Transport{Buffer: 1 << 20} },
		"Resume": func() *retryhttp.Transport { return &retryhttp.Transport{Resume: true} },
		"Hedge":  func() *retryhttp.Transport { return &retryhttp.Transport{Hedge: &retry.Hedge{After: time.Second}} },
		"a timeout": func() *retryhttp.Transport {
			return &retryhttp.Transport{Policy: retry.Policy{AttemptTimeout: time.Second}}
		},
		"MaxElapsed": func() *retryhttp.Transport {
			return &retryhttp.Transport{Policy: retry.Policy{MaxElapsed: time.Minute}}
		},
	} {
		for _, inALoop := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " ", inALoop), func(t *testing.T) {
				t.Parallel()
				rehearsal.Clean(t, func(ctx context.Context, s *retrytest.Stage) ([]string, error) {
					mux := http.NewServeMux()
					mux.Handle("/", shop())
					mux.Handle("/file", file)
					client := through(transport(), s, mux)
					key := rand.Text()
					checkout := func(ctx context.Context) (replies []string, _ error) {
						for _, call := range [][]string{{"GET", "/file", ""}, {"POST", "/charges", "{}", "Idempotency-Key", key}, {"POST", "/emails", "{}"}} {
							reply, err := fetch(ctx, client, call[0], call[1], call[2], call[3:]...)
							if err != nil {
								return nil, errors.New(err.Error()) // as an SDK might
							}
							replies = append(replies, reply)
						}
						return replies, nil
					}
					if inALoop { // whose wait is long enough for the Retry-After that the error has lost
						return retry.DoValue(ctx, retry.Policy{Attempts: 3, Backoff: retry.Constant(5 * time.Second)}, checkout)
					}
					return checkout(ctx)
				})
			})
		}
	}
}

func TestCorrectProgramsNearAVerdictAreClean(t *testing.T) {
	for name, scenario := range map[string]func(context.Context, *retrytest.Stage) (string, error){
		"it undoes its first call when the second fails": func(ctx context.Context, s *retrytest.Stage) (string, error) {
			client := s.Client(shop())
			if _, err := fetch(ctx, client, "POST", "/", `{"op":"reserve"}`); err != nil {
				return "", err
			}
			receipt, err := fetch(ctx, client, "POST", "/", `{"op":"charge"}`)
			if err != nil {
				_, _ = fetch(ctx, client, "POST", "/", `{"op":"release"}`)
				_, _ = fetch(ctx, client, "POST", "/alerts", `{}`)
			}
			return receipt, err
		},
		"it makes one call twice": func(ctx context.Context, s *retrytest.Stage) (string, error) {
			client := through(&retryhttp.Transport{}, s, shop())
			if _, err := fetch(ctx, client, "POST", "/likes", "{}"); err != nil {
				return "", err
			}
			return fetch(ctx, client, "POST", "/likes", "{}")
		},
		"it polls until a time": func(ctx context.Context, s *retrytest.Stage) (string, error) {
			start := time.Now()
			client := s.Client(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, time.Since(start) >= 3*time.Second) }))
			return retry.Until(ctx, retry.Policy{Backoff: retry.Constant(time.Second)}, func(done string) bool { return done == "true" },
				func(ctx context.Context) (string, error) { return fetch(ctx, client, "GET", "/job", "") })
		},
		"it expects a 404": func(ctx context.Context, s *retrytest.Stage) (string, error) {
			_, err := fetch(ctx, through(&retryhttp.Transport{}, s, http.NotFoundHandler()), "GET", "/user", "")
			if retryhttp.Status(404)(err) {
				return "none", nil
			}
			return "", err
		},
		"it retries for a week, under a deadline": func(ctx context.Context, s *retrytest.Stage) (string, error) {
			ctx, cancel := context.WithTimeout(ctx, 7*24*time.Hour)
			defer cancel()
			client := s.Client(shop())
			p := retry.Policy{Attempts: retry.Unlimited, Backoff: retry.Constant(time.Hour)}
			return retry.DoValue(ctx, p, func(ctx context.Context) (string, error) { return fetch(ctx, client, "GET", "/", "") })
		},
		"it leaves goroutines behind": func(ctx context.Context, s *retrytest.Stage) (string, error) {
			go func() { select {} }()
			go func() {
				for {
					time.Sleep(time.Minute)
				}
			}()
			return fetch(ctx, s.Client(shop()), "GET", "/", "")
		},
		"it reads the start of a stream that never ends": func(ctx context.Context, s *retrytest.Stage) (string, error) {
			req, _ := http.NewRequestWithContext(ctx, "GET", "http://shop.test/events", nil)
			resp, err := s.Client(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				fmt.Fprint(w, "first event\n")
				w.(http.Flusher).Flush()
				<-r.Context().Done()
			})).Do(req)
			if err != nil {
				return "", err
			}
			defer resp.Body.Close()
			return bufio.NewReader(resp.Body).ReadString('\n')
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rehearsal.Clean(t, scenario)
		})
	}
}

func TestAResendThatCountsItsAttemptsIsStillADuplicate(t *testing.T) {
	rehearsal.Finds(t, func(ctx context.Context, s *retrytest.Stage) (string, error) {
		client := s.Client(shop())
		return retry.Do(ctx, retry.Policy{}, func(ctx context.Context, n int) (string, bool, error) {
			reply, err := fetch(ctx, client, "POST", "/charges", fmt.Sprintf(`{"attempt":%d}`, n))
			return reply, true, err
		})
	}, "POST /charges: lost: duplicate")
}

// restarting repeats its charge if the search after it fails.
func restarting(allowed string) func(context.Context, *retrytest.Stage) (string, error) {
	return func(ctx context.Context, s *retrytest.Stage) (string, error) {
		s.Allow("duplicate", allowed)
		client := s.Client(shop())
		return retry.DoValue(ctx, retry.Policy{Idempotent: true}, func(ctx context.Context) (string, error) {
			if _, err := fetch(ctx, client, "POST", "/charges", "{}"); err != nil {
				return "", err
			}
			return fetch(ctx, client, "POST", "/search", "{}")
		})
	}
}

func TestAllowIsForTheCallThatWasRepeated(t *testing.T) {
	rehearsal.Finds(t, restarting("POST /search"), "POST /search: refused: duplicate")
	rehearsal.Clean(t, restarting("POST"))

	rehearsal.Clean(t, func(ctx context.Context, s *retrytest.Stage) (string, error) {
		defer func() { testutil.Contains(t, "panic", fmt.Sprint(recover()), `"duplicated"`, "retry-after") }()
		s.Allow("swallowed", "")
		_, _ = fetch(ctx, s.Client(shop()), "GET", "/", "")
		s.Allow("duplicated", "")
		return "", nil
	})
}

// racing makes three charges at once. Only the one of 2 cents is repeated without a key.
func racing(ctx context.Context, s *retrytest.Stage) ([]string, error) {
	client := s.Client(shop())
	errs := make([]error, 3)
	var receipts []string
	var mu sync.Mutex
	var all sync.WaitGroup
	for _, cents := range mathrand.Perm(3) {
		all.Go(func() {
			body := fmt.Sprintf(`{"id":%q,"cents":%d}`, rand.Text(), cents)
			key := map[bool]string{true: rand.Text()}[cents != 2]
			var receipt string
			receipt, errs[cents] = retry.DoValue(ctx, retry.Policy{Idempotent: true, Attempts: 3}, func(ctx context.Context) (string, error) {
				return fetch(ctx, client, "POST", "/users/"+body[7:20]+"/charges", body, "Idempotency-Key", key)
			})
			mu.Lock()
			defer mu.Unlock()
			receipts = append(receipts, fmt.Sprint(cents, " ", receipt))
		})
	}
	all.Wait()
	return receipts, errors.Join(errs...)
}

func TestFindingsAreTheSameInEveryRehearsal(t *testing.T) {
	const call = "POST /users/{id}/charges~3: "
	for range testutil.Size(8, 40) {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			testutil.Equal(t, "findings", rehearsal.Summary(retrytest.Findings(t, racing)),
				[]string{call + "lost: duplicate", call + "cut: duplicate", call + "504: duplicate"})
		})
	}
}

func TestCallsThatFollowEachOtherAreNumberedInTheirOrder(t *testing.T) {
	rehearsal.Finds(t, func(ctx context.Context, s *retrytest.Stage) (_ string, err error) {
		client := s.Client(shop())
		var helper sync.WaitGroup
		helper.Go(func() {
			if _, err = fetch(ctx, client, "POST", "/charges", `{"for":"b"}`); err == nil {
				_, _ = fetch(ctx, client, "POST", "/charges", `{"for":"a"}`)
			}
		})
		helper.Wait()
		return "", err
	}, "POST /charges~2: 503: swallowed")
}

func manyCalls(n int, runs *int) func(context.Context, *retrytest.Stage) (int, error) {
	return func(ctx context.Context, s *retrytest.Stage) (int, error) {
		*runs++
		client := through(&retryhttp.Transport{}, s, shop())
		for i := range n {
			if _, err := fetch(ctx, client, "POST", "/items", fmt.Sprintf(`{"n":%d}`, i), "Idempotency-Key", fmt.Sprint(i)); err != nil {
				return 0, err
			}
		}
		return n, nil
	}
}

func TestRunsGrowAsCallsTimesFaults(t *testing.T) {
	for _, calls := range []int{3, testutil.Size(10, 100)} {
		runs := 0
		rehearsal.Clean(t, manyCalls(calls, &runs))
		testutil.AtLeast(t, "runs", runs, 2+11*calls)
		testutil.AtMost(t, "runs, with those that confirm a chance burst", runs, 2+11*calls+3)
	}
}
