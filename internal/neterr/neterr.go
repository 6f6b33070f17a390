// Package neterr knows the errors that net/http gives before it has a connection.
package neterr

import (
	"crypto/tls"
	"net"
	"slices"
	"strings"

	"github.com/retrykit/retrykit/internal/errtree"
)

// BeforeSending reports whether err is from a dial, a DNS lookup, a proxy's tunnel or a
// TLS handshake, or is one that [IsRejection] knows. A connection that is cut during a
// handshake looks like one that is cut later, so it is false for that.
func BeforeSending(err error) bool {
	return errtree.Contains(err, func(err error) bool {
		switch e := err.(type) {
		case *net.DNSError, *tls.CertificateVerificationError, *tls.ECHRejectionError:
			return true
		case tls.RecordHeaderError:
			return e.Conn != nil // which only the first record's error has
		case *net.OpError:
			return e.Op == "dial" || e.Op == "proxyconnect" || e.Op == "socks connect"
		}
		several, one := errtree.Beneath(err)
		if one != nil || several != nil {
			return false
		}
		message := err.Error()
		return slices.Contains(handshakeFailures, message) || slices.Contains(tunnelRefusals, message) ||
			IsProxyFault(message) || IsRejection(err)
	})
}

// IsRejection reports whether err says that net/http would not send a request at all.
func IsRejection(err error) bool {
	return errtree.Contains(err, func(err error) bool {
		several, one := errtree.Beneath(err)
		begins := func(prefix string) bool { return strings.HasPrefix(err.Error(), prefix) }
		return one == nil && several == nil && slices.ContainsFunc(rejections, begins)
	})
}

var rejections = []string{
	"net/http: invalid header", "net/http: invalid trailer", "net/http: invalid method", "unsupported protocol scheme",
	"http: no Host in request URL", "http: nil Request.", "http: Request.RequestURI can't be set",
	"net/http: can't write control character in Request.URL",
}

var handshakeFailures = []string{
	"net/http: TLS handshake timeout", "http: server gave HTTP response to HTTPS client",
	"tls: handshake failure", "tls: protocol version not supported", "tls: unrecognized name",
	"tls: no application protocol", "tls: insufficient security level",
	"tls: bad certificate", "tls: certificate required", "tls: unknown certificate authority",
}

// Of a refused CONNECT, net/http keeps only the reason phrase.
var (
	tunnelRefusals = []string{"Forbidden", "Proxy Authentication Required"}
	tunnelFaults   = []string{
		"Request Timeout", "Too Many Requests", "Internal Server Error", "Bad Gateway", "Service Unavailable",
		"Gateway Timeout", "Gateway Time-out", "Request Time-out", "Service Temporarily Unavailable",
		"Proxy Error", "Unable to connect",
	}
	socksFaults = []string{
		"general SOCKS server failure", "network unreachable", "host unreachable", "connection refused", "TTL expired",
	}
)

// IsProxyFault reports whether message says that an HTTP or SOCKS5 proxy could not
// reach the server.
func IsProxyFault(message string) bool {
	if reply, ok := strings.CutPrefix(message, "unknown error "); ok {
		return slices.ContainsFunc(socksFaults, func(fault string) bool { return strings.HasPrefix(reply, fault) })
	}
	return slices.ContainsFunc(tunnelFaults, func(phrase string) bool { return strings.EqualFold(message, phrase) })
}
