package key

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"

	"github.com/google/uuid"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
)

const name = "Idempotency-Key"

var (
	bg = context.Background()
	p  retry.Policy
)

func wrong(outer *http.Request, tx retrysql.Transactor[*sql.Tx], h *retry.Hedge) {
	retry.Run(bg, p, func(context.Context) error {
		req := new(http.Request)
		req.Header.Set(name, rand.Text())                        // want "new idempotency key"
		req.Header.Add("x-idempotency-key", uuid.New().String()) // want "new idempotency key"
		req.Header[name] = []string{"pay-" + uuid.NewString()}   // want "new idempotency key"
		outer.Header.Set(name, rand.Text())                      // want "new idempotency key"
		if outer.Method == "POST" {
			req.Header.Set(name, uuid.Must(uuid.NewV7()).String()) // want "new idempotency key"
		}
		id, err := uuid.NewV7()
		text := fmt.Sprint(id)
		_ = retrysql.Key{Owner: "ada", ID: text} // want "new idempotency key"
		var key retrysql.Key
		var buf [16]byte
		rand.Read(buf[:])
		key.ID = hex.EncodeToString(buf[:]) // want "new idempotency key"
		return err
	})
	retrysql.Run(bg, p, tx, func(context.Context, *sql.Tx) error {
		buf := make([]byte, 16)
		rand.Read(buf)
		_ = http.Header{name: {fmt.Sprintf("%x", buf)}} // want "new idempotency key"
		return nil
	})
	retry.Hedged(bg, retry.Policy{Attempts: 1}, h, func(context.Context, int) (http.Header, error) {
		return http.Header{name: {rand.Text()}}, nil // want "new idempotency key"
	})
}

func remembered(id, candidate string) string { return id }

func right(outer *http.Request, given string) {
	before, lazy := rand.Text(), ""
	buf := make([]byte, 16)
	retry.Run(bg, p, func(context.Context) error {
		req := new(http.Request)
		req.Header.Set(name, before)
		req.Header.Set("X-Request-Id", rand.Text())
		req.Header.Set(given, rand.Text())
		req.Header.Set(name, uuid.NewSHA1(uuid.UUID{}, nil).String())
		req.Header.Set(name, remembered(given, rand.Text()))
		if lazy == "" {
			lazy = rand.Text()
			rand.Read(buf)
		}
		req.Header.Set(name, lazy)
		alias := buf
		req.Header.Set(name, hex.EncodeToString(alias))
		if outer.Header.Get(name) == "" {
			outer.Header.Set(name, rand.Text())
			header := outer.Header
			header.Set(name, rand.Text())
		}
		either := given
		if either == "" {
			either = rand.Text()
		}
		_ = retrysql.Key{ID: either, Request: []byte(rand.Text())}
		_ = map[string]string{name: rand.Text()}
		return nil
	})

	fresh := func() http.Header { return nil }
	retry.Run(bg, retry.Policy{Attempts: 1}, func(context.Context) error { fresh().Set(name, rand.Text()); return nil })
	retry.Hedged(bg, retry.Policy{Attempts: 1}, nil, func(context.Context, int) (int, error) { fresh().Set(name, rand.Text()); return 0, nil })
	retry.Do(bg, p, func(context.Context, int) (int, bool, error) { fresh().Set(name, rand.Text()); return 0, false, nil })
	retry.Until(bg, p, nil, func(context.Context) (int, error) { fresh().Set(name, rand.Text()); return 0, nil })
	retry.Batch(bg, p, nil, func(context.Context, []int) ([]retry.Result[int], error) {
		fresh().Set(name, rand.Text())
		return nil, nil
	})
	retry.InBatches(bg, p, nil, 1, func(context.Context, []int) ([]retry.Result[int], error) {
		fresh().Set(name, rand.Text())
		return nil, nil
	})
	retry.Stream(bg, p, 0, func(context.Context, int, *retry.Feed[int, int]) error { fresh().Set(name, rand.Text()); return nil })
	retry.NewReader(bg, p, func(context.Context, int64) (io.ReadCloser, error) { fresh().Set(name, rand.Text()); return nil, nil })
}
