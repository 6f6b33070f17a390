// Package retrytest tries on your code the faults that it otherwise meets only on a bad day.
//
// [Rehearse] runs a scenario once for each call that it makes and each fault that the call
// can meet, in virtual time, and judges each run. You write no assertion about retries, and
// the code under test need not use retrykit. [Twice] and [LoseCommit] bring about one
// fault in a [retrysql.Transactor], for a test with assertions of its own.
//
// # Faults
//
// An HTTP request meets each of these. The last column says whether the handler runs.
//
//	refused    it cannot connect, and its body is not read                   no
//	lost       its reply is lost                                             yes
//	cut        half of its reply's body arrives                              yes
//	503        it gets that status                                           no
//	429        it gets that status, which asks for a wait of 5 s             no
//	504        it gets that status in place of its reply                     yes
//	hang       it gets no reply; after 11 minutes the context is cancelled   no
//	down       it is refused, and so is every later request                  no
//	outage     it gets 503, and so does every later request                  no
//	lost+down  its reply is lost, and every later request is refused         yes
//	cancel     it is refused, and the context is cancelled during the wait   no
//
// A gRPC call meets the same. There, refused is a refused stream, lost and cut close the
// connection, 503 and 504 are Unavailable, and 429 is ResourceExhausted with a pushback
// and a RetryInfo.
//
// An SQL statement and a COMMIT each meet a conflict, which the database itself raises,
// and a cut connection. A COMMIT, and a write outside a transaction, also meet lost and cancel.
//
// # Verdicts
//
//	duplicate    a POST, a PATCH, a gRPC call or an SQL write was applied more often than with no fault
//	body         a resend's body was empty, short or doubled
//	swallowed    the error was nil, although the call never succeeded or the result was another
//	retry-after  a resend came before the wait that the server asked for
//	backoff      a call was sent three times within a millisecond
//	endless      the scenario neither gave up nor had a deadline
//	context      it went on for more than 50 ms after its context had ended
//	leak         it left a response's body, rows or a transaction open
//	panic        it panicked, or a handler did
//
// A call that gets a status of 400 or more, or any gRPC status but OK, was not applied.
// Sends that share an idempotency key count once. A key is a header whose name has
// "idempoten", or a field such as ClientToken or request_id.
//
// A run is endless if it still goes on after a day of virtual time, or after 1,000 sends
// and 100 more for each call. So is one that waits for a mutex while time cannot pass, or
// that makes no call for 10 seconds of real time.
package retrytest
