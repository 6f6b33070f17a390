// Package retry calls a function until it succeeds, and returns its typed result.
//
//	policy := retry.Policy{
//		Attempts: 3,
//		If:       retry.Any(retry.As[*ConflictError](), retry.Is(io.ErrUnexpectedEOF)),
//	}
//	user, err := retry.DoValue(ctx, policy, loadUser) // user is a User
//
// # One policy, every shape of call
//
// A [Policy] says which errors are retried, how often, and after how long. Pick
// the call by the shape of the work:
//
//	one result         DoValue; Run for none; Do to see the attempt number
//	a result to await  Until
//	a sequence         Stream
//	bytes              NewReader
//	many items         Batch; InBatches where a call has a size limit
//	a slow tail        Hedged
//
// Your function, If and the hooks run on the goroutine that makes the call, or
// that reads the stream or the reader. There are two exceptions: a hedged call's
// extra copy has a goroutine of its own, on which If judges it, and a reader's
// OnDone may run on the goroutine that closes it. The package starts other
// goroutines only to end a stalled attempt, and to close a reader's source.
//
// # One rule for writes
//
// A loop, which is any of the calls above, does not repeat an attempt that did something
// which is unsafe to do twice. The adapters, which are the packages retryhttp, retrygrpc and
// retrysql, note such a thing on the attempt's context. So the rule holds whatever error your
// function returns, on any goroutine, and for every loop further out. All that you have to do
// is pass your function's context on. These things are noted:
//
//   - retryhttp or retrygrpc sent a write that it would not repeat itself, and the write
//     was applied or may have been. The loop's error matches [ErrOutcomeUnknown].
//   - An item of a [Batch] succeeded.
//   - A [Stream] gave out items, and cannot start again.
//   - Another transaction committed inside the function. This stops only retrysql's loop.
//
// The rule has a cost: a POST that only reads, such as a search, looks like a write. Set
// [Policy.Idempotent] if your function does no harm when it runs twice. [Until] and [Hedged]
// are meant for reads, so they ignore the notes.
//
// A client that has no adapter notes nothing. DoValue, Run and the batches still stop at the
// error of a plain http.Client, if it shows that a POST or a PATCH may have been sent. But
// most errors show no such thing: that of a Redis INCR whose reply was lost is only a network
// error. So return ErrOutcomeUnknown yourself when you cannot tell whether a write took effect.
//
// # Which errors
//
// [Policy.If] is a [Matcher]. [Is], [As], [Where], [Code] and [CodeRange] pick
// errors by value, type or field, [Transient] picks the network faults
// that tend to pass, and [Any], [All] and [Not] combine them. [Policy.Rules] give some
// errors their own limit and backoff.
//
// The function can mark its error: [Permanent] stops the loop, [After] asks for
// a wait, [Progress] starts the limits afresh, and [Idempotent] says that this
// attempt may be repeated.
//
// # How long
//
// A [Backoff] gives each wait. The default is [Exponential], whose waits are random and
// grow. The others are [Constant], [Schedule] and [BackoffFunc].
//
// The context bounds the whole call, and [Policy.AttemptTimeout] each attempt.
// [Policy.MaxElapsed] stops new attempts without interrupting one. A [Host] or a [Budget]
// that calls share keeps retries from multiplying the load on a service that is down, and
// [Policy.Limiter] keeps to a quota. [Settings] reads these numbers from text.
//
// # The loop
//
// An invalid policy, or a context that has already ended, is an error before
// the first attempt. After each attempt, the first row that applies decides:
//
//	 1  fn returned a nil error                  return the value, even if ctx has ended
//	 2  the error is final, whatever If says     return fn's error
//	 3  ctx has ended, or its deadline passed    give up: ctx's error
//	 4  If refuses the error                     return fn's error
//	 5  the policy's or rule's attempts are used give up: ErrMaxAttempts
//	 6  the server has retried already           give up: ErrAlreadyRetried
//	 7  the error asks for over MaxRetryAfter    give up: ErrMaxRetryAfter
//	 8  MaxElapsed leaves no time for a retry    give up now: ErrMaxElapsed
//	 9  the wait would reach ctx's deadline      give up now: ErrDeadlineTooNear
//	10  the budget is empty                      give up now: ErrBudgetSpent
//	11  otherwise                                OnRetry, wait, check ctx and MaxElapsed, try again
//
// An error is final if it is [Permanent] or a nil pointer, if it matches
// ErrOutcomeUnknown, if Do's fn says that it is not retryable, if it is a conflict
// that has ended the transaction around the call, or if the rule for writes or an
// adapter forbids a retry. An unknown outcome skips rows 2 and 4 if the error or the
// policy says that a repeat is idempotent.
//
// Row 6 applies only to retryhttp and retrygrpc. A call skips it if its attempts are
// unlimited, or if its host is answering other calls. In row 8, a backoff is shortened
// to fit the time that is left, but a wait that the error asked for is not. In row 11,
// a retry is not sent while its [Host] is down. A call that uses up its attempts in
// that way gives up with ErrBudgetSpent.
//
// An error that is not retried comes back unwrapped, so == works on it. There are four
// exceptions: the attempt timed out, a retry was not safe, an earlier attempt's outcome
// is unknown, or the error holds a mark that must not reach the loops further out.
// Giving up returns an [*Error], which matches both the last failure and
// the reason.
//
// # Testing
//
// There is no clock to inject and no package-level setting. Under
// [testing/synctest] every wait takes no real time. Package retrytest tries
// faults on your code, and the command retryvet finds common mistakes in it.
//
// # Compatibility
//
// Structs may gain fields, so use keyed literals. Message text and random draws
// may change, and the errors that [Transient] recognises may be corrected.
package retry
