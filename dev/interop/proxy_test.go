package interop

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/internal/testutil/daemon"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

func tinyproxy(t *testing.T, settings string) *url.URL {
	program, s := daemon.Program(t, "tinyproxy-bin", "tinyproxy", "/usr/bin"), daemon.New(t)
	config := s.Write(t, "config", fmt.Appendf(nil, "Listen 127.0.0.1\nPort %s\nTimeout 60\n%s\n", s.Port, settings))
	return &url.URL{Scheme: "http", Host: s.Serve(t, "", os.Kill, program, "-d", "-c", config).Addr}
}

func microsocks(t *testing.T) *url.URL {
	program, s := daemon.Program(t, "microsocks", "microsocks", "/usr/bin"), daemon.New(t)
	return &url.URL{Scheme: "socks5", Host: s.Serve(t, "", os.Kill, program, "-i", "127.0.0.1", "-p", s.Port).Addr}
}

func TestAPOSTThroughARealProxyWhoseTargetIsDown(t *testing.T) {
	for name, tc := range map[string]struct {
		start    func(*testing.T) *url.URL
		attempts int
	}{
		"tinyproxy":             {func(t *testing.T) *url.URL { return tinyproxy(t, "") }, 4},
		"tinyproxy, forbidden":  {func(t *testing.T) *url.URL { return tinyproxy(t, "ConnectPort 1") }, 1},
		"tinyproxy, no sign-in": {func(t *testing.T) *url.URL { return tinyproxy(t, "BasicAuth ada secret") }, 1},
		"microsocks":            {microsocks, 4},
	} {
		t.Run(name, func(t *testing.T) {
			transport := &retryhttp.Transport{
				Base: &http.Transport{Proxy: http.ProxyURL(tc.start(t))}, Policy: retry.Policy{Backoff: retry.Constant(0)},
			}
			rec := testutil.Record(&transport.Policy)
			_, err := (&http.Client{Transport: transport}).Post("https://"+testutil.RefusingAddr(t), "", nil)
			testutil.Misses(t, err, retry.ErrOutcomeUnknown)
			testutil.Equal(t, fmt.Sprint("attempts before ", err), rec.Done[0].Attempt, tc.attempts)
		})
	}
}
