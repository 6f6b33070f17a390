package recipes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/internal/testutil/rehearsal"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
	"github.com/retrykit/retrykit/retry/retrytest"
)

// This file rehearses the recipes of the guides that send a request.

func answering(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
}

// textOf reads the reply to a request.
func textOf(resp *http.Response, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	return string(text), errors.Join(retryhttp.CheckStatus(resp), err)
}

func send(ctx context.Context, client *http.Client, method, path string) (string, error) {
	req, _ := http.NewRequestWithContext(ctx, method, "https://api.test"+path, strings.NewReader("{}"))
	return textOf(client.Do(req))
}

// onStage returns a copy of a recipe's client, whose transport sends to h.
func onStage(s *retrytest.Stage, recipe *http.Client, h http.Handler) *http.Client {
	from := recipe.Transport.(*retryhttp.Transport)
	return &http.Client{Transport: &retryhttp.Transport{
		Base: s.Client(h).Transport, Policy: from.Policy, Idempotent: from.Idempotent, Buffer: from.Buffer, Resume: from.Resume,
	}}
}

type tokenEndpoint struct{ client *http.Client }

func (e tokenEndpoint) Token(ctx context.Context, _ bool) (string, error) {
	return send(ctx, e.client, http.MethodPost, "/token")
}

var recipes = map[string]func(context.Context, *retrytest.Stage) (string, error){
	"getJSON": func(ctx context.Context, s *retrytest.Stage) (string, error) {
		defer func(usual *http.Client) { api = usual }(api)
		api = onStage(s, api, answering(`"a text"`))
		return getJSON[string](ctx, "https://api.test/text")
	},
	"putFile": func(ctx context.Context, s *retrytest.Stage) (string, error) {
		file, err := os.Open("doc.go")
		if err != nil {
			return "", err
		}
		defer file.Close()
		return textOf(putFile(ctx, onStage(s, api, answering("stored")), "https://api.test/file", file))
	},
	"llmClient": func(ctx context.Context, s *retrytest.Stage) (string, error) {
		s.Allow("duplicate", "POST /v1/messages")
		client := onStage(s, llmClient, answering("hello"))
		if _, err := send(ctx, client, http.MethodPost, "/v1/messages"); err != nil {
			return "", err
		}
		return send(ctx, client, http.MethodPost, "/v1/batches")
	},
	"downloads": func(ctx context.Context, s *retrytest.Stage) (string, error) {
		req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "https://api.test/file", nil)
		return textOf(onStage(s, downloads, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("ETag", `"a"`)
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader("0123456789"))
		})).Do(req))
	},
	"withToken": func(ctx context.Context, s *retrytest.Stage) (string, error) {
		s.Allow("duplicate", "POST /token")
		client := s.Client(answering("ok"))
		return "", withToken(ctx, tokenEndpoint{client}, func(ctx context.Context, _ string) error {
			_, err := send(ctx, &http.Client{Transport: &retryhttp.Transport{Base: client.Transport}}, http.MethodPost, "/charges")
			return err
		})
	},
	"apiPolicy": func(ctx context.Context, s *retrytest.Stage) (string, error) {
		client := s.Client(answering("ok"))
		return retry.DoValue(ctx, apiPolicy, func(ctx context.Context) (string, error) { return send(ctx, client, http.MethodGet, "/") })
	},
	"searchPolicy": func(ctx context.Context, s *retrytest.Stage) (string, error) {
		s.Allow("duplicate", "POST /search")
		client := s.Client(answering("found"))
		return retry.DoValue(ctx, searchPolicy, func(ctx context.Context) (string, error) { return send(ctx, client, http.MethodPost, "/search") })
	},
	"awaitDone": pollByPOST,
	"throughBreaker": func(ctx context.Context, s *retrytest.Stage) (string, error) {
		client := s.Client(answering("ok"))
		return throughBreaker(ctx, gobreaker.NewCircuitBreaker[string](gobreaker.Settings{}), func(ctx context.Context) (string, error) {
			return send(ctx, client, http.MethodGet, "/")
		})
	},
	"loadUser": func(ctx context.Context, s *retrytest.Stage) (string, error) {
		defer func(usual *retry.Hedge) { userHedge = usual }(userHedge)
		userHedge = new(retry.Hedge)
		client := s.Client(answering("Ada"))
		_, err := loadUser(ctx, []loader{func(ctx context.Context) (user User, err error) {
			_, err = send(ctx, client, http.MethodGet, "/user")
			return user, err
		}})
		return "", err
	},
	"allOrders": func(ctx context.Context, s *retrytest.Stage) (string, error) {
		client := s.Client(answering("page"))
		orders, err := collect(allOrders(ctx, retry.Policy{}, func(ctx context.Context, token string) ([]Order, string, error) {
			_, err := send(ctx, client, http.MethodGet, "/orders?token="+token)
			return []Order{Order(len(token))}, "last", err
		}))
		return fmt.Sprint(orders), err
	},
	"events": eventsByPOST,
}

func pollByPOST(ctx context.Context, s *retrytest.Stage) (string, error) {
	s.Allow("duplicate", "POST /state")
	client := s.Client(answering("done"))
	return awaitDone(ctx, func(ctx context.Context) (string, error) { return send(ctx, client, http.MethodPost, "/state") })
}

func eventsByPOST(ctx context.Context, s *retrytest.Stage) (string, error) {
	s.Allow("duplicate", "POST /events")
	s.Allow("endless", "") // a watch goes on until its context ends
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, "https://api.test/events", strings.NewReader(`{"topic":"news"}`))
	got, err := collect(events(s.Client(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		rest, more := map[string]string{"": "id: 1\ndata: a\n\nid: 2\ndata: b\n\n", "1": "id: 2\ndata: b\n\n"}[r.Header.Get("Last-Event-ID")]
		if !more {
			w.WriteHeader(http.StatusNoContent)
		}
		_, _ = io.WriteString(w, rest)
	})), req))
	return fmt.Sprint(got), err
}

func TestEachRecipeRehearsesClean(t *testing.T) {
	for name, scenario := range recipes {
		t.Run(name, func(t *testing.T) { rehearsal.Clean(t, scenario) })
	}
}

func TestAPollByPOSTOutlivesACut(t *testing.T) {
	for _, client := range []*http.Client{{}, {Transport: &retryhttp.Transport{}}} {
		var polls atomic.Int64
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if polls.Add(1) == 1 {
				panic(http.ErrAbortHandler)
			}
			_, _ = io.WriteString(w, "done")
		}))
		_, err := awaitDone(t.Context(), func(ctx context.Context) (string, error) {
			req, _ := http.NewRequestWithContext(ctx, http.MethodPost, server.URL, nil)
			return textOf(client.Do(req))
		})
		server.Close()
		testutil.OK(t, err)
	}
}
