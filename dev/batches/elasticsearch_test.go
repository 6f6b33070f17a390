package batches

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

type bulkAnswer struct {
	Items []struct {
		Index struct {
			ID     string `json:"_id"`
			Status int
		}
	}
}

// bulkIndex needs a client whose transport is retryhttp's with Attempts: 1, which
// reports a POST that may have been applied as an unknown outcome.
func bulkIndex(ctx context.Context, p retry.Policy, client *http.Client, url string, docs []string) ([]retry.Result[string], error) {
	p.If = retryhttp.Transient
	return retry.InBatches(ctx, p, docs, 500, func(ctx context.Context, pending []string) (results []retry.Result[string], _ error) {
		var lines strings.Builder
		for _, doc := range pending {
			lines.WriteString(`{"index":{}}` + "\n" + doc + "\n")
		}
		var answer bulkAnswer
		if err := postLines(ctx, client, url+"/_bulk", lines.String(), &answer); err != nil {
			return nil, err
		}
		for _, item := range answer.Items { // in the order of the request
			result := retry.Result[string]{Value: item.Index.ID}
			if item.Index.Status >= http.StatusBadRequest {
				result.Err = unknownIf5xx(&retryhttp.StatusError{StatusCode: item.Index.Status})
			}
			results = append(results, result)
		}
		return results, nil
	})
}

// unknownIf5xx is for a status after which the documents may have been indexed, as after a proxy's 504.
func unknownIf5xx(err error) error {
	if retry.CodeRange(func(e *retryhttp.StatusError) int { return e.StatusCode }, 500, 599)(err) {
		return fmt.Errorf("%w: %w", retry.ErrOutcomeUnknown, err)
	}
	return err
}

func postLines(ctx context.Context, client *http.Client, url, lines string, answer *bulkAnswer) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(lines))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/x-ndjson")
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if err := retryhttp.CheckStatus(resp); err != nil {
		return unknownIf5xx(err)
	}
	if err := json.NewDecoder(resp.Body).Decode(answer); err != nil {
		return fmt.Errorf("%w: %w", retry.ErrOutcomeUnknown, err)
	}
	return nil
}

func TestElasticsearch(t *testing.T) {
	var s shop
	url := s.serve(t, func(w http.ResponseWriter, r *http.Request, take func(string) fate) {
		var answers []string
		for lines := bufio.NewScanner(r.Body); lines.Scan(); {
			lines.Scan() // past the action, to its document
			status := map[fate]int{stored: 201, throttled: 429, poisoned: 400}[take(lines.Text())]
			answers = append(answers, fmt.Sprintf(`{"index":{"_index":"docs","_id":%q,"status":%d}}`, idOf(lines.Text()), status))
		}
		fmt.Fprintf(w, `{"took":1,"errors":true,"items":[%s]}`, strings.Join(answers, ","))
	})
	p := retry.Policy{Backoff: retry.Constant(0)}
	rec := testutil.Record(&p)
	client := &http.Client{Transport: &retryhttp.Transport{Policy: retry.Policy{Attempts: 1}}}

	results, _ := bulkIndex(t.Context(), p, client, url+"/docs", items)

	s.audit(t, results, rec)
}

func TestElasticsearchOnABadDay(t *testing.T) {
	client := &http.Client{Transport: &retryhttp.Transport{Policy: retry.Policy{Attempts: 1}}}
	onBadDays(t, func(url string) []retry.Result[string] {
		results, _ := bulkIndex(t.Context(), retry.Policy{Backoff: retry.Constant(0)}, client, url, items)
		return results
	})
}
