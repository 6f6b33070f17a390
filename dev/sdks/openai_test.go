//go:build long

package sdks

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/internal/testutil/rehearsal"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
	"github.com/retrykit/retrykit/retry/retrytest"
)

// The recipe of docs/clients.md.
func newOpenAI(key, url string, base http.RoundTripper) openai.Client {
	transport := &retryhttp.Transport{
		Base:   base,
		Buffer: 1 << 20,
		Idempotent: func(r *http.Request) bool {
			return r.Method == http.MethodGet || strings.HasSuffix(r.URL.Path, "/embeddings")
		},
	}
	return openai.NewClient(option.WithAPIKey(key), option.WithBaseURL(url),
		option.WithMaxRetries(0), option.WithHTTPClient(&http.Client{Transport: transport}))
}

func TestTheSDKsRecipeRehearsesClean(t *testing.T) {
	rehearsal.Clean(t, func(ctx context.Context, s *retrytest.Stage) (string, error) {
		s.Allow("duplicate", "POST /embeddings")
		client := newOpenAI("made-up", base, s.Client(api).Transport)
		if _, err := client.Embeddings.New(ctx, openai.EmbeddingNewParams{Model: "small"}); err != nil {
			return "", err
		}
		batch, err := client.Batches.New(ctx, openai.BatchNewParams{InputFileID: "file"})
		if err != nil {
			return "", err
		}
		return batch.ID, nil
	})
}

func TestTheSDKsRecipeRetriesOnlyWhatIsSafe(t *testing.T) {
	var requests atomic.Int64
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1)%2 == 1 {
			panic(http.ErrAbortHandler)
		}
		api(w, r)
	}))
	defer server.Close()
	client := newOpenAI("made-up", server.URL, server.Client().Transport)
	_, err := client.Embeddings.New(t.Context(), openai.EmbeddingNewParams{Model: "small"})
	testutil.OK(t, err)
	_, err = client.Batches.New(t.Context(), openai.BatchNewParams{InputFileID: "file"})
	testutil.Matches(t, err, retry.ErrOutcomeUnknown)
	testutil.Equal(t, "requests", requests.Load(), 3)
}
