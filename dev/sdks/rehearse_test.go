//go:build long

package sdks

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	azruntime "github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/go-resty/resty/v2"
	"github.com/gojek/heimdall/v7"
	"github.com/gojek/heimdall/v7/httpclient"
	grpcretry "github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/retry"
	"github.com/hashicorp/go-retryablehttp"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/stripe/stripe-go/v85"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry/retrytest"
)

const (
	base  = "https://api.test"
	order = `{"cents":500}`
)

// api answers with JSON that each of the SDKs can read.
var api = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, `{"id":"a","MessageId":"a"}`)
})

func textOf(resp *http.Response, err error) (string, error) {
	if resp != nil {
		defer resp.Body.Close()
	}
	if err != nil {
		return "", err
	}
	if resp.StatusCode != http.StatusOK {
		return "", errors.New(resp.Status)
	}
	text, err := io.ReadAll(resp.Body)
	return string(text), err
}

func charge(ctx context.Context) *http.Request {
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, base+"/charges", strings.NewReader(order))
	return req
}

// faults are those that give each verdict.
type faults map[string]string

// Each client makes one write. It has its default settings, with retries turned on where they are off.
var clients = map[string]struct {
	write func(context.Context, *retrytest.Stage) (string, error)
	want  faults
}{
	"go-retryablehttp": {want: faults{"duplicate": "lost 504"}, write: func(ctx context.Context, s *retrytest.Stage) (string, error) {
		client := retryablehttp.NewClient()
		client.HTTPClient = s.Client(api)
		client.Logger = nil
		return textOf(client.StandardClient().Do(charge(ctx)))
	}},
	"resty": {want: faults{"duplicate": "lost cut"}, write: func(ctx context.Context, s *retrytest.Stage) (string, error) {
		client := resty.NewWithClient(s.Client(api)).SetRetryCount(3).SetLogger(quiet{})
		resp, err := client.R().SetContext(ctx).SetBody(order).Post(base + "/charges")
		if err != nil || resp.IsError() {
			return "", errors.Join(err, errors.New(resp.Status()))
		}
		return resp.String(), nil
	}},
	"failsafe-go": {want: faults{"duplicate": "lost 504", "leak": "503 429 504 outage", "backoff": "down outage lost+down"}, write: func(ctx context.Context, s *retrytest.Stage) (string, error) {
		transport := failsafehttp.NewRoundTripper(s.Client(api).Transport, failsafehttp.NewRetryPolicyBuilder().Build())
		return textOf((&http.Client{Transport: transport}).Do(charge(ctx)))
	}},
	"heimdall": {want: faults{"duplicate": "lost 504", "context": "hang cancel"}, write: func(ctx context.Context, s *retrytest.Stage) (string, error) {
		retrier := heimdall.NewRetrier(heimdall.NewConstantBackoff(time.Second, 10*time.Millisecond))
		client := httpclient.NewClient(httpclient.WithHTTPClient(s.Client(api)), httpclient.WithRetryCount(3), httpclient.WithRetrier(retrier))
		return textOf(client.Do(charge(ctx)))
	}},
	"AWS SQS": {want: faults{"duplicate": "lost 504"}, write: func(ctx context.Context, s *retrytest.Stage) (string, error) {
		client := sqs.New(sqs.Options{
			Region: "test", BaseEndpoint: new(base), Credentials: aws.AnonymousCredentials{}, HTTPClient: s.Client(api),
			DisableMessageChecksumValidation: true,
		})
		sent, err := client.SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: new(base + "/queue"), MessageBody: new(order)})
		if err != nil {
			return "", err
		}
		return aws.ToString(sent.MessageId), nil
	}},
	"Azure": {want: faults{"duplicate": "lost 504"}, write: func(ctx context.Context, s *retrytest.Stage) (string, error) {
		options := &policy.ClientOptions{Transport: s.Client(api), Telemetry: policy.TelemetryOptions{Disabled: true}}
		req, err := azruntime.NewRequest(ctx, http.MethodPost, base+"/charges")
		if err != nil {
			return "", err
		}
		if err := azruntime.MarshalAsJSON(req, json.RawMessage(order)); err != nil {
			return "", err
		}
		return textOf(azruntime.NewPipeline("test", "v1.0.0", azruntime.PipelineOptions{}, options).Do(req))
	}},
	"Stripe": {want: faults{"context": "cancel"}, write: func(ctx context.Context, s *retrytest.Stage) (string, error) {
		client := stripe.NewClient("sk_test_made_up", stripe.WithBackends(stripe.NewBackendsWithConfig(&stripe.BackendConfig{
			URL: new(base), HTTPClient: s.Client(api), EnableTelemetry: new(false), LeveledLogger: &stripe.LeveledLogger{Level: stripe.LevelNull},
		})))
		paid, err := client.V1Charges.Create(ctx, &stripe.ChargeCreateParams{Amount: new(int64(500)), Currency: new("usd")})
		if err != nil {
			return "", err
		}
		return paid.ID, nil
	}},
	"OpenAI": {want: faults{"duplicate": "lost 504"}, write: func(ctx context.Context, s *retrytest.Stage) (string, error) {
		client := openai.NewClient(option.WithBaseURL(base), option.WithAPIKey("made-up"), option.WithHTTPClient(s.Client(api)))
		batch, err := client.Batches.New(ctx, openai.BatchNewParams{InputFileID: "file"})
		if err != nil {
			return "", err
		}
		return batch.ID, nil
	}},
	"go-grpc-middleware": {want: faults{"duplicate": "lost cut 504", "retry-after": "429"}, write: func(ctx context.Context, s *retrytest.Stage) (string, error) {
		server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
			return stream.SendMsg(wrapperspb.String("paid"))
		}))
		conn, err := grpc.NewClient("passthrough:///shop", grpc.WithContextDialer(s.GRPC(server)),
			grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithUnaryInterceptor(grpcretry.UnaryClientInterceptor(grpcretry.WithMax(3))))
		if err != nil {
			return "", err
		}
		defer conn.Close()
		var reply wrapperspb.StringValue
		err = conn.Invoke(ctx, "/shop.Shop/Pay", wrapperspb.String(order), &reply)
		return reply.GetValue(), err
	}},
}

type quiet struct{}

func (quiet) Errorf(string, ...any) {}
func (quiet) Warnf(string, ...any)  {}
func (quiet) Debugf(string, ...any) {}

// With -v, this prints each finding in full.
func TestWhatARehearsalFindsInPublicClients(t *testing.T) {
	for name, client := range clients {
		t.Run(name, func(t *testing.T) {
			got := faults{}
			for _, f := range retrytest.Findings(t, client.write) {
				got[f.Verdict] = strings.TrimSpace(got[f.Verdict] + " " + f.Fault)
				t.Logf("%s: %s", f.Verdict, f.Detail)
			}
			testutil.Equal(t, "findings", got, client.want)
		})
	}
}
