// Package rehearse is a shop with a retry bug that ordinary tests pass. To see a rehearsal
// find it, and pass once it is fixed:
//
//	go test -v ./examples/rehearse
package rehearse

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
)

// A shop takes an order with three calls. It does not use retrykit.
type shop struct {
	client *http.Client
	newKey func() string // nil if the shop sends no idempotency key
}

func (s shop) checkout(ctx context.Context, item string) (receipt string, _ error) {
	price, err := s.call(ctx, http.MethodGet, "/prices/"+item, "")
	if err != nil {
		return "", err
	}
	receipt, err = s.call(ctx, http.MethodPost, "/charges", "cents="+price)
	if err != nil {
		return "", err
	}
	_, err = s.call(ctx, http.MethodPut, "/orders/"+receipt, item)
	return receipt, err
}

// call looks careful: it has a limit, waits between attempts, and heeds its context.
func (s shop) call(ctx context.Context, method, path, body string) (reply string, err error) {
	key := ""
	if s.newKey != nil {
		key = s.newKey()
	}
	for attempt := 1; ; attempt++ {
		if reply, err = s.send(ctx, method, path, body, key); err == nil || attempt == 3 {
			return reply, err
		}
		select {
		case <-time.After(5 * time.Second):
		case <-ctx.Done():
			return "", errors.Join(err, ctx.Err())
		}
	}
}

func (s shop) send(ctx context.Context, method, path, body, key string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, method, "https://api.example.com"+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	if key != "" {
		req.Header.Set("Idempotency-Key", key)
	}
	resp, err := s.client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return "", errors.New(resp.Status)
	}
	reply, err := io.ReadAll(resp.Body)
	return string(reply), err
}

// newAPI stands for the services that the shop calls.
func newAPI() http.Handler {
	var receipts sync.Map // by idempotency key
	mux := http.NewServeMux()
	mux.HandleFunc("GET /prices/{item}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, 1250) })
	mux.HandleFunc("PUT /orders/{receipt}", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("POST /charges", func(w http.ResponseWriter, r *http.Request) {
		receipt, _ := receipts.LoadOrStore(cmp.Or(r.Header.Get("Idempotency-Key"), rand.Text()), rand.Text())
		fmt.Fprint(w, receipt)
	})
	return mux
}
