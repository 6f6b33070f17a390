package retry

import (
	"errors"
	"fmt"
	"reflect"
)

var errWouldRepeat = errors.New("retry: the stream cannot be resumed, since its cursor would repeat an item")

// A place is how far a stream has got, through all its attempts.
type place[C comparable] struct {
	at     C
	from   C // where the stream began
	start  C // where the latest attempt began
	before C // at, just before the last item

	sent, sentSinceStart bool
}

func (p *place[C]) startAttempt() {
	p.start = p.at
	p.sentSinceStart = false
}

func (p *place[C]) send(next C) {
	p.before = p.at
	p.at = next
	p.sent = true
	p.sentSinceStart = true
}

// afterFailure reports whether the attempt got further, or why the stream cannot go on.
func (p *place[C]) afterFailure() (advanced bool, whyNot error) {
	if at := reflect.ValueOf(&p.at).Elem(); !equalMethod(at).IsValid() && !at.Comparable() {
		return false, fmt.Errorf("retry: the stream cannot be resumed, since its cursor, a %T, cannot be compared", p.at)
	}
	advanced = !p.isAt(p.start)
	if p.sentSinceStart && !advanced {
		return false, errWouldRepeat
	}
	if p.sent && (p.isAt(p.before) || p.isAt(p.from)) {
		return false, errWouldRepeat
	}
	return advanced, nil
}

// isAt is true too if the cursor is unequal to itself, as NaN is: such a cursor
// shows no progress.
func (p *place[C]) isAt(other C) bool { return !sameCursor(p.at, p.at) || sameCursor(p.at, other) }
