package step

import "github.com/retrykit/retrykit/internal/errtree"

// A Write is what an error shows of the HTTP request that it came of. An error
// reports one by embedding it, which adds no exported method.
type Write uint8

// The kinds of write.
const (
	NoWrite     Write = iota
	SafeWrite         // a Transport saw that it is idempotent, or that it was not applied
	PlainWrite        // a POST or a PATCH that may have been applied, and that no Transport saw
	UnsafeWrite       // it may have been applied, and a Transport would not repeat it
)

func (w Write) write() Write { return w }

// A WriteReporter embeds a Write.
type WriteReporter interface{ write() Write }

// WriteOf returns the Write that err itself embeds, or NoWrite.
func WriteOf(err error) Write {
	if e, ok := err.(WriteReporter); ok {
		return e.write()
	}
	return NoWrite
}

// A WriteError is Err, with what a Transport knows of its request.
type WriteError struct {
	errtree.Relay
	Write
	Err error
}

// UnsafeWriteText begins the message of an UnsafeWrite. http.Client.Timeout keeps
// nothing of an error but its message, so the loop looks for this there.
const UnsafeWriteText = "the request is not idempotent and may have been sent"

func (e *WriteError) Error() string {
	if e.Write == UnsafeWrite {
		return "retryhttp: " + UnsafeWriteText + ": " + e.Err.Error()
	}
	return e.Err.Error()
}

func (e *WriteError) Unwrap() error { return e.Err }

// Timeout is for url.Error, which asks only its direct cause.
func (e *WriteError) Timeout() bool { return errtree.IsTimeout(e.Err) }
