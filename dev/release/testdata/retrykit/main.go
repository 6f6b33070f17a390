// A user of the root module, with every shape of call.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing/iotest"
	"time"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
	"github.com/retrykit/retrykit/retry/retrysql"
	"github.com/retrykit/retrykit/retry/retrytest"
)

const text = "whole"

var ctx = context.Background()

func main() {
	policy, err := retry.Settings{"attempts": 3, "base": "1ms"}.Apply(retry.Policy{If: retry.All(retryhttp.Transient, retrysql.Transient)})
	if err != nil {
		log.Fatal(err)
	}
	for _, shape := range []func(retry.Policy) (string, error){value, stream, reader, batch, hedged, transaction, download} {
		if got, err := shape(policy); got != text || err != nil {
			log.Fatalf("got %q, %v", got, err)
		}
	}
	fmt.Println("every shape of call succeeded")
}

func value(p retry.Policy) (string, error) {
	return retry.Do(ctx, p, func(_ context.Context, attempt int) (string, bool, error) {
		if attempt < 3 {
			return "", true, io.EOF
		}
		return text, false, nil
	})
}

func stream(p retry.Policy) (got string, err error) {
	for letter, err := range retry.Stream(ctx, p, 0, func(_ context.Context, at int, feed *retry.Feed[string, int]) error {
		if at == len(text) || !feed.Send(text[at:at+1], at+1) {
			return nil
		}
		return io.ErrUnexpectedEOF
	}) {
		if err != nil {
			return got, err
		}
		got += letter
	}
	return got, nil
}

func reader(p retry.Policy) (string, error) {
	r, err := retry.NewReader(ctx, p, func(_ context.Context, offset int64) (io.ReadCloser, error) {
		if offset == 0 {
			return io.NopCloser(io.MultiReader(strings.NewReader(text[:2]), iotest.ErrReader(io.ErrUnexpectedEOF))), nil
		}
		return io.NopCloser(strings.NewReader(text[offset:])), nil
	})
	if err != nil {
		return "", err
	}
	defer r.Close()
	got, err := io.ReadAll(r)
	return string(got), err
}

func batch(p retry.Policy) (got string, err error) {
	results, err := retry.Batch(ctx, p, strings.Split(text, ""), func(_ context.Context, pending []string) ([]retry.Result[string], error) {
		results := []retry.Result[string]{{Value: pending[0]}}
		for range pending[1:] {
			results = append(results, retry.Result[string]{Err: io.ErrUnexpectedEOF})
		}
		return results, nil
	})
	for _, result := range results {
		got += result.Value
	}
	return got, err
}

func hedged(p retry.Policy) (string, error) {
	return retry.Hedged(ctx, p, &retry.Hedge{After: time.Millisecond}, func(ctx context.Context, n int) (string, error) {
		if n == 1 {
			<-ctx.Done()
		}
		return text, ctx.Err()
	})
}

func transaction(p retry.Policy) (committed string, err error) {
	tx := func(_ context.Context, body func(*strings.Builder) error) error {
		var b strings.Builder
		err := body(&b)
		if err == nil {
			committed += b.String()
		}
		return err
	}
	err = retrysql.Run(ctx, p, retrytest.LoseCommit(retrytest.Twice(tx)), func(_ context.Context, b *strings.Builder) error {
		_, err := b.WriteString(text)
		return err
	})
	if !errors.Is(err, retry.ErrOutcomeUnknown) {
		return "", fmt.Errorf("a lost COMMIT gave %v", err)
	}
	return committed, nil
}

func download(p retry.Policy) (string, error) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"1"`)
		if r.Header.Get("Range") == "" {
			w.Header().Set("Content-Length", fmt.Sprint(len(text)))
			fmt.Fprint(w, text[:2])
			return
		}
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(text))
	}))
	defer server.Close()
	client := &http.Client{Transport: &retryhttp.Transport{Policy: p, Resume: true, Hedge: new(retry.Hedge)}}
	resp, err := client.Get(server.URL)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	got, err := io.ReadAll(resp.Body)
	return string(got), err
}
