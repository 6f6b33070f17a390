//go:build long

package sdks

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

func TestALoopAroundAnSDKAppliesItsWriteOnce(t *testing.T) {
	sdks := map[string]func(ctx context.Context, client *http.Client, url string) error{
		"AWS SQS": func(ctx context.Context, client *http.Client, url string) error {
			queue := sqs.New(sqs.Options{
				Region: "test", BaseEndpoint: &url, Credentials: aws.AnonymousCredentials{}, HTTPClient: client, Retryer: aws.NopRetryer{},
			})
			_, err := queue.SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: &url, MessageBody: new("hello")})
			return err
		},
		"OpenAI": func(ctx context.Context, client *http.Client, url string) error {
			api := openai.NewClient(option.WithBaseURL(url), option.WithAPIKey("made-up"), option.WithHTTPClient(client), option.WithMaxRetries(0))
			_, err := api.Batches.New(ctx, openai.BatchNewParams{InputFileID: "file"})
			return err
		},
	}
	faults := map[string]http.HandlerFunc{
		"a 500": func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"error":{}}`, http.StatusInternalServerError)
		},
		"a 200 that does not decode": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, "<html>")
		},
		"a cut": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	}
	for sdk, write := range sdks {
		for fault, answer := range faults {
			t.Run(sdk+"/"+fault, func(t *testing.T) {
				var writes atomic.Int64
				server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					writes.Add(1)
					answer(w, r)
				}))
				defer server.Close()
				client := &http.Client{Transport: &retryhttp.Transport{Base: server.Client().Transport}}

				err := retry.Run(t.Context(), retry.Policy{}, func(ctx context.Context) error { return write(ctx, client, server.URL) })

				testutil.Equal(t, "writes", writes.Load(), 1)
				testutil.Matches(t, err, retry.ErrOutcomeUnknown)
				testutil.Says(t, err, server.URL, "Idempotency-Key", ".Idempotent")
			})
		}
	}
}
