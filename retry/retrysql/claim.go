package retrysql

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/retrykit/retrykit/retry"
)

// A claim is one transaction's bid for a key. It is the transaction's first
// statement, since SQLite does not let one that has read wait for the write lock.
type claim[X any] struct {
	ledger *Ledger[X]
	tx     X
	digests
	token []byte // random, to tell this transaction's row from any other's
}

func newClaim[X any](l *Ledger[X], tx X, d digests) claim[X] {
	token := make([]byte, 16)
	_, _ = rand.Read(token) // it never fails
	return claim[X]{l, tx, d, token}
}

// An entry is a row of the ledger.
type entry struct{ request, token, result []byte }

// claimTries is how often a key may vanish between the claim and the read. Purge
// can do that once, and again only to a key that has expired in the meantime.
const claimTries = 10

var errUnreadable = errors.New("retrysql: the key is taken, but its row cannot be read")

// take returns the key's entry if it has been committed, or nil if the key is now ours.
func (c claim[X]) take(ctx context.Context) (*entry, error) {
	l := c.ledger
	for range claimTries {
		ours, err := scan(l.queryRow(c.tx, ctx, l.sql.claim, c.key, c.request, c.token, l.keep), new(bool))
		if ours || err != nil {
			return nil, err
		}
		var e entry
		found, err := scan(l.queryRow(c.tx, ctx, l.sql.read, c.key), &e.request, &e.token, &e.result)
		if err != nil || bytes.Equal(e.token, c.token) {
			return nil, err
		}
		if found {
			return &e, nil
		}
	}
	return nil, errUnreadable
}

var errClaimLost = fmt.Errorf("retrysql: %w: the transaction ended inside fn, so its later statements may have committed without the key", retry.ErrOutcomeUnknown)

// store adds the result to our row, and starts its time to expiry again.
func (c claim[X]) store(ctx context.Context, result []byte) error {
	l := c.ledger
	var stored bool
	found, err := scan(l.queryRow(c.tx, ctx, l.sql.store, result, l.keep, c.key, c.request, c.token), &stored)
	if err == nil && !found {
		_, err = scan(l.queryRow(c.tx, ctx, l.sql.stored, c.key, c.token), &stored)
	}
	if err == nil && !stored {
		return errClaimLost
	}
	return err
}
