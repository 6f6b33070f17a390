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
	"net/url"
	"strconv"
	"time"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
)

type receipt struct {
	ID     string `json:"id"`
	Amount int    `json:"amount"`
}

type shop struct{ ledger *retrysql.Ledger[*sql.Tx] }

func newShop(ctx context.Context, db *sql.DB, dialect retrysql.Dialect) (*shop, error) {
	ledger := retrysql.NewLedger(dialect, 72*time.Hour, retrysql.Tx(db.BeginTx, nil), (*sql.Tx).QueryRowContext)
	if err := ledger.Create(ctx); err != nil {
		return nil, err
	}
	_, err := db.ExecContext(ctx, "CREATE TABLE retrykit_charges (id TEXT PRIMARY KEY, amount BIGINT NOT NULL)")
	return &shop{ledger}, err
}

func (s *shop) pay(w http.ResponseWriter, r *http.Request) {
	body, amount, err := readAmount(w, r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	request := fmt.Appendf(nil, "%s %s\n%s", r.Method, r.URL.RequestURI(), body)
	key := retrysql.Key{Owner: user(r), Operation: "pay", ID: r.Header.Get("Idempotency-Key"), Request: request}
	paid, err := retrysql.Once(r.Context(), retry.Policy{}, s.ledger, key, func(ctx context.Context, tx *sql.Tx) (receipt, error) {
		return charge(ctx, tx, amount)
	})
	switch {
	case errors.Is(err, retrysql.ErrNoKey):
		http.Error(w, "send an Idempotency-Key", http.StatusBadRequest)
	case errors.Is(err, retrysql.ErrKeyReused):
		http.Error(w, "that key is another payment's", http.StatusUnprocessableEntity)
	case err != nil:
		log.Print(err)
		http.Error(w, "try again with the same key", http.StatusServiceUnavailable)
	default:
		_ = json.NewEncoder(w).Encode(paid)
	}
}

func charge(ctx context.Context, tx *sql.Tx, amount int) (receipt, error) {
	paid := receipt{ID: "ch_" + rand.Text(), Amount: amount}
	_, err := tx.ExecContext(ctx, "INSERT INTO retrykit_charges VALUES ($1, $2)", paid.ID, paid.Amount)
	return paid, err
}

func readAmount(w http.ResponseWriter, r *http.Request) (body []byte, amount int, err error) {
	body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, 4<<10))
	if err != nil {
		return nil, 0, err
	}
	form, _ := url.ParseQuery(string(body))
	amount, err = strconv.Atoi(form.Get("amount"))
	if err != nil || amount < 1 {
		return nil, 0, errors.New("send an amount of 1 or more")
	}
	return body, amount, nil
}

// user stands for your authentication.
func user(r *http.Request) string { return "holder of " + r.Header.Get("Authorization") }
