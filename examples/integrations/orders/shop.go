package main

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"

	"github.com/riverqueue/river"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
)

type order struct {
	ID    string `json:"id"`
	Item  string `json:"item"`
	Cents int    `json:"cents"`
}

type shop struct {
	db     *sql.DB
	ledger *retrysql.Ledger[*sql.Tx]
	jobs   *river.Client[*sql.Tx]
}

var errSoldOut = errors.New("sold out")

// place stores an order and the job that charges for it, or neither.
func (s *shop) place(ctx context.Context, key retrysql.Key, o order) (order, error) {
	return retrysql.Once(ctx, retry.Policy{}, s.ledger, key, func(ctx context.Context, tx *sql.Tx) (order, error) {
		placed := order{ID: rand.Text(), Item: o.Item, Cents: o.Cents}
		if _, err := s.jobs.InsertTx(ctx, tx, charge{placed.ID, placed.Cents}, nil); err != nil {
			return order{}, err
		}
		return placed, store(ctx, tx, placed)
	})
}

func store(ctx context.Context, tx *sql.Tx, o order) error {
	if o.Item == "unicorn" { // stands for your own rules
		return errSoldOut
	}
	_, err := tx.ExecContext(ctx, "INSERT INTO shop_orders VALUES ($1, $2, $3, 'pending')", o.ID, o.Item, o.Cents)
	return err
}

func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var o order
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 4<<10))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if json.Unmarshal(body, &o) != nil || o.Cents < 1 {
		http.Error(w, "send an item, and cents of 1 or more", http.StatusBadRequest)
		return
	}
	request := fmt.Appendf(nil, "%s %s\n%s", r.Method, r.URL.RequestURI(), body)
	key := retrysql.Key{Owner: user(r), Operation: "order", ID: r.Header.Get("Idempotency-Key"), Request: request}
	placed, err := s.place(r.Context(), key, o)
	switch {
	case errors.Is(err, retrysql.ErrNoKey):
		http.Error(w, "send an Idempotency-Key", http.StatusBadRequest)
	case errors.Is(err, retrysql.ErrKeyReused), errors.Is(err, errSoldOut):
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
	case err != nil:
		log.Print(err)
		http.Error(w, "try again with the same key", http.StatusServiceUnavailable)
	default:
		_ = json.NewEncoder(w).Encode(placed)
	}
}

// user stands for your authentication.
func user(r *http.Request) string { return "holder of " + r.Header.Get("Authorization") }
