package batches

import (
	"context"
	"crypto/md5"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func sendMessages(ctx context.Context, p retry.Policy, client *sqs.Client, queue string, bodies []string) ([]retry.Result[string], error) {
	noRetries := func(o *sqs.Options) { o.Retryer = aws.NopRetryer{} }
	return retry.Batch(ctx, p, bodies, func(ctx context.Context, pending []string) ([]retry.Result[string], error) {
		input := &sqs.SendMessageBatchInput{QueueUrl: &queue}
		results, byID := make([]retry.Result[string], len(pending)), map[string]*retry.Result[string]{}
		for i, body := range pending {
			id := strconv.Itoa(i)
			input.Entries = append(input.Entries, types.SendMessageBatchRequestEntry{Id: &id, MessageBody: &body})
			results[i].Err, byID[id] = retry.ErrOutcomeUnknown, &results[i] // until an answer names it
		}
		output, err := client.SendMessageBatch(ctx, input, noRetries)
		if err != nil {
			return nil, err
		}
		for _, entry := range output.Successful {
			*byID[*entry.Id] = retry.Result[string]{Value: *entry.MessageId}
		}
		for _, entry := range output.Failed {
			err := errors.New(*entry.Code)
			if entry.SenderFault {
				err = retry.Permanent(err)
			}
			byID[*entry.Id].Err = err
		}
		return results, nil
	})
}

func TestSQS(t *testing.T) {
	var s shop
	url := s.serve(t, func(w http.ResponseWriter, r *http.Request, take func(string) fate) {
		var input sqs.SendMessageBatchInput
		var output struct {
			Successful []types.SendMessageBatchResultEntry
			Failed     []types.BatchResultErrorEntry
		}
		testutil.Equal(t, "operation", r.Header.Get("X-Amz-Target"), "AmazonSQS.SendMessageBatch")
		testutil.Equal(t, "error", json.NewDecoder(r.Body).Decode(&input), nil)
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
	client := sqs.New(sqs.Options{Region: "test", BaseEndpoint: &url, Credentials: aws.AnonymousCredentials{}})
	p := retry.Policy{Backoff: retry.Constant(0)}
	rec := testutil.Record(&p)

	results, _ := sendMessages(t.Context(), p, client, url+"/queue", items)

	s.audit(t, results, rec)
	testutil.Equal(t, "the whole call's status", testutil.Holds[*awshttp.ResponseError](t, rec.Retries[1].Err).HTTPStatusCode(), 429)
}
