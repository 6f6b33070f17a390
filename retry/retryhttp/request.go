package retryhttp

import (
	"net/http"
	"strings"

	"github.com/retrykit/retrykit/internal/overload"
)

// isWrite reports whether req's method is not a safe one, by IANA's HTTP Method Registry.
func isWrite(req *http.Request) bool {
	switch req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace,
		"QUERY", "PROPFIND", "REPORT", "SEARCH", "PRI":
		return false
	}
	return true
}

func isPostOrPatch(req *http.Request) bool {
	return strings.EqualFold(req.Method, http.MethodPost) || strings.EqualFold(req.Method, http.MethodPatch)
}

func hostOf(req *http.Request) overload.Key {
	if req.URL == nil {
		return overload.Key{}
	}
	return overload.Key{Scheme: req.URL.Scheme, Host: req.URL.Host}
}

func pathOf(req *http.Request) string {
	if req.URL == nil {
		return ""
	}
	return req.URL.Path
}

func isUpgrade(req *http.Request) bool { return get(req.Header, "Upgrade") != "" }

func hasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

func canReplayBody(req *http.Request) bool { return !hasBody(req) || req.GetBody != nil }

func closeBody(req *http.Request) {
	if hasBody(req) {
		_ = req.Body.Close()
	}
}
