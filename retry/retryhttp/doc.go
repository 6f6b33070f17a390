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
// Bound a call with its context. [net/http.Client.Timeout] works too, but it
// replaces the error with its own, which erases ErrOutcomeUnknown.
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
// A response follows a doubt if an earlier send of the request may have been
// applied: any that was neither provably unsent nor answered with a 4xx, net/http's
// own replays included. A 409 to a request with an idempotency key means "still
// running", and is retried, if it follows a doubt or has Retry-After or a
// should-retry header of true. A 412 to a write that follows a doubt may be the
// write's own doing, so it is an error that matches ErrOutcomeUnknown.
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
