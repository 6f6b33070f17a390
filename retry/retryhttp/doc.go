// Package retryhttp is an [net/http.RoundTripper] that retries what is safe to
// retry. Its zero value suits any client:
//
//	client := &http.Client{Transport: &retryhttp.Transport{}}
//
// # Defaults
//
// Zero fields of the policy take these values: 4 attempts (unless MaxElapsed is
// set), [Transient] as If, and a MaxRetryAfter of 1 minute. A non-nil If replaces
// Transient; to add to it, use [retry.Any]. The errors that Transient recognises
// may be corrected in later releases.
//
// # What is never repeated
//
// Whatever If says, a body without GetBody is sent once and never buffered, and
// a request that is not idempotent is repeated only after a 429, or when it
// provably was never sent. If it may have been sent and no response came, the
// error matches [retry.ErrOutcomeUnknown]. Nor is a request repeated after a
// response with X-Should-Retry or Stripe-Should-Retry set to false.
//
// A loop around the client does not repeat such a request either, whatever error its
// function returns: the Transport notes it on the request's context, as package retry
// describes. It notes every request that is not idempotent, unless that got a 307, a 308
// or a 4xx other than 408, or provably never left. What Base sends on its own, such as a
// request for a token, is not noted.
//
// # A host that is down
//
// A Transport holds retries back from a host that is down, by the rules of [retry.Host]. For
// that it remembers up to 1,024 failing hosts. If the policy has a Host or a Budget, the
// Transport uses that instead. The retry of a 429 is never held, and while all of a host's recent failures are
// on one path, only that path is.
//
// A call that runs out while it is held returns its last response. If that response is
// too large or too slow to keep during the wait, the call returns it at once.
//
// After a timeout, the Transport stops using an HTTP/2 connection, which may have gone
// silent. Requests that are already on it finish. It does so at most once in 30 s for each host.
//
// # Reading the body
//
// By default the transport's work ends when the headers arrive. With
// [Transport.Buffer], a small body is read inside the attempt, so that a break in
// it is retried. With [Transport.Resume], a GET's body that breaks goes on where
// it broke.
//
// # Writes
//
// An earlier send of a request may have been applied without our hearing of it. That is
// so for any send that was neither refused nor provably unsent, and net/http's own
// replays count too. Some statuses then change their meaning:
//
//   - A 409 to a request with an idempotency key means that the earlier send is still
//     running, and is retried. Even with no earlier send, such a 409 is retried if it has
//     Retry-After, or a should-retry header of true.
//   - A 412 to a write, a 409 to a write with no key, and a 404 or 410 to a DELETE may have
//     been caused by the earlier send. Each becomes an error that matches ErrOutcomeUnknown.
//
// If a write with a key may have been applied and the call then fails, its error, or
// [CheckStatus] of its response, matches ErrOutcomeUnknown too. That stops no retry, since
// the key makes one safe. A 4xx other than 401, 403, 408, 409 and 429 shows that the
// server has refused that key, so the outcome is then known.
//
// # On a server
//
// [Middleware] tells callers when the server has retried already.
//
// # Goroutines
//
// A response that is discarded is drained and closed on other goroutines, so that
// it cannot hold the call up. A Close that blocks is the one thing that may finish
// after the call.
package retryhttp
