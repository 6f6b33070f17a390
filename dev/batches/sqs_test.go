//go:build long

package batches

import (
	"context"
	"crypto/md5"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsretry "github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/internal/testutil/rehearsal"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
	"github.com/retrykit/retrykit/retry/retrytest"
)

var (
	errNotQueued = errors.New("not queued")
	neverApplied = retry.Any(
		retry.Code(func(e *net.OpError) string { return e.Op }, "dial"),
		retry.CodeRange((*awshttp.ResponseError).HTTPStatusCode, 400, 499),
	)
)

func sendMessages(ctx context.Context, p retry.Policy, client *sqs.Client, queue string, bodies []string) ([]retry.Result[string], error) {
	if strings.HasSuffix(queue, ".fifo") {
		return nil, errors.New("a partial retry would reorder a FIFO queue")
	}
	const mostBytes = 1 << 20 // of a message, and of a whole call
	size := 10
	for _, body := range bodies {
		size = min(size, mostBytes/max(len(body), 1))
	}
	if size == 0 {
		return nil, errors.New("a message is over 1 MiB")
	}
	p.If = retry.Any(awsretry.NewStandard().IsErrorRetryable, retry.Is(errNotQueued))
	return retry.InBatches(ctx, p, bodies, size, func(ctx context.Context, pending []string) ([]retry.Result[string], error) {
		input := &sqs.SendMessageBatchInput{QueueUrl: &queue}
		results, byID := make([]retry.Result[string], len(pending)), map[string]*retry.Result[string]{}
		for i, body := range pending {
			id := strconv.Itoa(i)
			input.Entries = append(input.Entries, types.SendMessageBatchRequestEntry{Id: &id, MessageBody: &body})
			results[i].Err, byID[id] = retry.ErrOutcomeUnknown, &results[i] // until an answer names it
		}
		output, err := client.SendMessageBatch(ctx, input, func(o *sqs.Options) { o.Retryer = aws.NopRetryer{} })
		if err != nil {
			if !neverApplied(err) {
				err = errors.Join(err, retry.ErrOutcomeUnknown)
			}
			if failed, ok := errors.AsType[*awshttp.ResponseError](err); ok {
				err = retry.After(retryhttp.RetryAfter(failed.Response.Header), err)
			}
			return nil, err
		}
		for _, entry := range output.Successful {
			*byID[*entry.Id] = retry.Result[string]{Value: *entry.MessageId}
		}
		for _, entry := range output.Failed {
			err := fmt.Errorf("%w: %s", errNotQueued, *entry.Code)
			if entry.SenderFault {
				err = retry.Permanent(err)
			}
			byID[*entry.Id].Err = err
		}
		return results, nil
	})
}

func fakeSQS(t *testing.T, s *shop) (url string) {
	return s.serve(t, func(w http.ResponseWriter, r *http.Request, take func(string) fate) {
		var input sqs.SendMessageBatchInput
		var output struct {
			Successful []types.SendMessageBatchResultEntry
			Failed     []types.BatchResultErrorEntry
		}
		testutil.Equal(t, "operation", r.Header.Get("X-Amz-Target"), "AmazonSQS.SendMessageBatch")
		testutil.Equal(t, "error", json.NewDecoder(r.Body).Decode(&input), nil)
		total := 0
		for _, entry := range input.Entries {
			total += len(*entry.MessageBody)
		}
		if len(input.Entries) > 10 || total > 1<<20 {
			w.Header().Set("X-Amzn-Errortype", "TooManyEntriesInBatchRequest")
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		for _, entry := range input.Entries {
			body := *entry.MessageBody
			if fate := take(body); fate != stored {
				output.Failed = append(output.Failed, types.BatchResultErrorEntry{Id: entry.Id, Code: new("NotSent"), SenderFault: fate == poisoned})
				continue
			}
			output.Successful = append(output.Successful, types.SendMessageBatchResultEntry{
				Id: entry.Id, MessageId: new(idOf(body)), MD5OfMessageBody: new(fmt.Sprintf("%x", md5.Sum([]byte(body)))),
			})
		}
		slices.Reverse(output.Successful) // SQS promises no order
		_ = json.NewEncoder(w).Encode(output)
	})
}

func sqsAt(url string) *sqs.Client {
	return sqs.New(sqs.Options{Region: "test", BaseEndpoint: &url, Credentials: aws.AnonymousCredentials{}})
}

var noWait = retry.Policy{Backoff: retry.Constant(0)}

func TestSQS(t *testing.T) {
	var s shop
	url, p := fakeSQS(t, &s), noWait
	rec := testutil.Record(&p)

	results, _ := sendMessages(t.Context(), p, sqsAt(url), url+"/queue", items)

	s.audit(t, results, rec)
	testutil.Equal(t, "the whole call's status", testutil.Holds[*awshttp.ResponseError](t, rec.Retries[1].Err).HTTPStatusCode(), 429)
}

func TestSQSIsSentAThousandMessagesTenAtATime(t *testing.T) {
	var s shop
	url, bodies := fakeSQS(t, &s), make([]string, 1000)
	for i := range bodies {
		bodies[i] = fmt.Sprintf("%04d", i)
	}

	results, err := sendMessages(t.Context(), noWait, sqsAt(url), url+"/queue", bodies)

	testutil.OK(t, err)
	testutil.Equal(t, "stored", slices.Sorted(slices.Values(s.stored)), bodies)
	for i, result := range results {
		testutil.Equal(t, "ID", result.Value, idOf(bodies[i]))
	}
	_, err = sendMessages(t.Context(), noWait, sqsAt(url), url+"/queue.fifo", bodies)
	testutil.Misses(t, err)
	testutil.Equal(t, "stored, after a FIFO queue was refused", len(s.stored), len(bodies))
}

func TestSQSIsSentLargeMessagesInSmallCalls(t *testing.T) {
	var s shop
	url := fakeSQS(t, &s)
	_, err := sendMessages(t.Context(), noWait, sqsAt(url), url+"/queue", slices.Repeat([]string{strings.Repeat("x", 400<<10)}, 3))
	testutil.OK(t, err)
	testutil.Equal(t, "stored", len(s.stored), 3)

	_, err = sendMessages(t.Context(), noWait, sqsAt(url), url+"/queue", []string{strings.Repeat("x", 1<<20+1)})
	testutil.Says(t, err, "over 1 MiB")
}

func TestSQSOnABadDay(t *testing.T) {
	onBadDays(t, func(url string) []retry.Result[string] {
		results, _ := sendMessages(t.Context(), noWait, sqsAt(url), url+"/queue", items)
		return results
	})
}

func TestSQSRehearsesClean(t *testing.T) {
	rehearsal.Clean(t, func(ctx context.Context, s *retrytest.Stage) ([]retry.Result[string], error) {
		queue := s.Client(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"Successful":[{"Id":"0","MessageId":"m","MD5OfMessageBody":"%x"}]}`, md5.Sum([]byte("a")))
		}))
		client := sqs.New(sqs.Options{Region: "test", BaseEndpoint: new("https://sqs.test"), Credentials: aws.AnonymousCredentials{}, HTTPClient: queue})
		return sendMessages(ctx, retry.Policy{}, client, "https://sqs.test/queue", []string{"a"})
	})
}
