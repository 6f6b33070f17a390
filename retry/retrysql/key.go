package retrysql

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"strings"

	"github.com/retrykit/retrykit/internal/adapter"
)

// Key names one piece of work for [Once]. Two keys are equal if their Owner,
// Operation and ID are, byte for byte and at any length. The ledger's table holds
// digests of the four fields, and never their text.
type Key struct {
	Owner     string // whose key it is: a user or a tenant, so that nobody gets another's result
	Operation string // what it is for, such as "pay"
	ID        string // the caller's idempotency key, a message's ID, or rand.Text()
	Request   []byte // what was asked for; may be nil, which is the same as empty
}

var (
	// ErrNoKey says that a key's ID is blank, or only "" in quotes. It is the caller's mistake, an HTTP 400.
	ErrNoKey = errors.New("retrysql: the idempotency key is blank")

	// ErrKeyReused says that the key has been committed with another Request. It is
	// the caller's mistake, an HTTP 422.
	ErrKeyReused = errors.New("retrysql: the idempotency key was used for another request")
)

func (k Key) validate() error {
	switch {
	case isBlank(k.Owner):
		return errors.New("retrysql: Key.Owner is blank: name the user or the tenant whose key it is")
	case isBlank(k.Operation):
		return errors.New("retrysql: Key.Operation is blank: name what the key is for")
	case adapter.IsBlankKey(k.ID):
		return ErrNoKey
	}
	return nil
}

func isBlank(s string) bool { return strings.TrimSpace(s) == "" }

// digests are a key as the table holds it. How they are made is a stored format.
type digests struct{ key, request []byte }

func (k Key) digests() digests {
	key := digest([]byte(k.Owner), []byte(k.Operation), []byte(k.ID))
	return digests{key, digest(key, k.Request)}
}

// digest is the SHA-256 of the fields, each after its length as 8 big-endian bytes.
func digest(fields ...[]byte) []byte {
	h := sha256.New()
	for _, field := range fields {
		h.Write(binary.BigEndian.AppendUint64(nil, uint64(len(field))))
		h.Write(field)
	}
	return h.Sum(nil)
}
