package streams

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/internal/testutil/daemon"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

// nginx serves its folder over TLS: as it is, under /static/ from .gz files, and
// under /gzip/ compressing as it goes.
type nginx struct {
	*daemon.Server
	roots *x509.CertPool
	major int // the version of HTTP that its clients speak
}

func startNginx(t *testing.T) nginx {
	s := daemon.New(t)
	lender := httptest.NewTLSServer(nil) // of a certificate for 127.0.0.1
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	testutil.OK(t, err)
	s.Write(t, "tls.pem", append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...))
	n := nginx{roots: x509.NewCertPool(), Server: s.ServeNginx(t, fmt.Sprintf(`server {
		listen %s ssl http2; ssl_certificate tls.pem; ssl_certificate_key tls.pem;
		root %s;
		location /static/ { alias %[2]s/; gzip_static on; }
		location /gzip/ { alias %[2]s/; gzip on; gzip_types *; }
	}`, s.Addr, s.Dir))}
	n.roots.AddCert(lender.Certificate())
	return n
}

// publish replaces a file as a deployment would, by renaming.
func (n nginx) publish(t *testing.T, name string, content []byte, modified int64) {
	path := n.Write(t, "new", content)
	testutil.OK(t, os.Chtimes(path, time.Time{}, time.Unix(modified, 0)))
	testutil.OK(t, os.Rename(path, n.Dir+"/"+name))
}

// download returns what it could read of path through a proxy that follows plan.
func (n nginx) download(t *testing.T, path string, p retry.Policy, plan testutil.Plan) (body []byte, faults int64, err error) {
	proxy := testutil.NewProxy(t, n.Addr, plan)
	base := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: n.roots}, ForceAttemptHTTP2: n.major == 2}
	defer base.CloseIdleConnections()
	p.Backoff, p.MaxElapsed = retry.Constant(0), time.Minute
	resp, err := (&http.Client{Transport: &retryhttp.Transport{Base: base, Resume: true, Policy: p}}).Get("https://" + proxy.Addr + path)
	testutil.OK(t, err)
	defer resp.Body.Close()
	testutil.Equal(t, "status and protocol", []int{resp.StatusCode, resp.ProtoMajor}, []int{200, n.major})
	body, err = io.ReadAll(resp.Body)
	return body, proxy.Faults.Load(), err
}

// text returns bytes that gzip can halve.
func text(seed byte, n int) []byte {
	random := make([]byte, n/2)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(random)
	return hex.AppendEncode(nil, random)
}

func TestNginx(t *testing.T) {
	t.Parallel()
	n, large, small := startNginx(t), text(1, testutil.Size(4, 8)<<20), text(2, 2<<20)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write(small)
	testutil.OK(t, packer.Close())
	n.publish(t, "large", large, 1e9)
	n.publish(t, "small", small, 1e9)
	n.publish(t, "small.gz", packed.Bytes(), 1e9)
	whole := func(t *testing.T, want []byte, faults int64, path string, p retry.Policy, plan testutil.Plan) {
		got, came, err := n.download(t, path, p, plan)
		testutil.OK(t, err)
		testutil.Equal(t, "SHA-256", sha256.Sum256(got), sha256.Sum256(want))
		if came < faults {
			t.Errorf("%d faults came, want %d", came, faults)
		}
	}
	oneCut := func() testutil.Plan { return testutil.RandomPlan(0, 1, 300<<10, 300<<10, testutil.Cut) }

	for n.major = 1; n.major <= 2; n.major++ {
		run := func(name string, test func(*testing.T)) { t.Run(fmt.Sprint("HTTP", n.major, "/", name), test) }
		run("many cuts", func(t *testing.T) {
			cuts := testutil.Size(20, 100)
			plan := testutil.RandomPlan(1, cuts+10, 0, 80<<10, testutil.Cut, testutil.Abort) // some dials go unused
			whole(t, large, int64(cuts), "/large", retry.Policy{}, plan)
		})
		run("silences", func(t *testing.T) {
			p := retry.Policy{AttemptTimeout: 200 * time.Millisecond, Attempts: 100}
			stalls := 3
			if n.major == 2 { // where a silent connection is left only once in 30 s
				stalls = 1
			}
			whole(t, large, 1, "/large", p, testutil.RandomPlan(2, stalls, 50<<10, 1<<20, testutil.Stall))
		})
		run("gzip_static", func(t *testing.T) {
			cuts := int64(testutil.Size(2, 10))
			whole(t, small, cuts, "/static/small", retry.Policy{Attempts: 2}, func(i int) (testutil.Fault, int64) {
				return testutil.Cut, int64(i+1) * (1000 << 10) / cuts
			})
		})
		run("gzip on", func(t *testing.T) {
			got, _, err := n.download(t, "/gzip/small", retry.Policy{}, oneCut())
			testutil.Matches(t, err, io.ErrUnexpectedEOF)
			testutil.Begins(t, got, small)
			testutil.Judges(t, "GaveUp", retry.GaveUp, err, false)
		})
		run("replaced midway", func(t *testing.T) {
			n.publish(t, "changing", small, 1e9)
			replace := func(context.Context, retry.Event) { n.publish(t, "changing", text(3, len(small)), 1e9+1) }
			got, _, err := n.download(t, "/changing", retry.Policy{OnRetry: replace}, oneCut())
			testutil.Matches(t, err, retryhttp.ErrChanged)
			testutil.Begins(t, got, small)
		})
	}
}
