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
// error matches [retry.ErrOutcomeUnknown].
//
// Bound a call with its context. [net/http.Client.Timeout] works too, but it
// replaces the error with its own, which erases ErrOutcomeUnknown.
//
// # Reading the body
//
// The transport's work ends when the headers arrive. To retry a failure while
// reading the body as well, put request and read in [retry.DoValue], with
// [CheckStatus] and Transient, on a client that does not retry.
package retryhttp
