package retrysql

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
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

// An entry is what a claim has found.
type entry struct {
	ours        bool // the key was free
	hasStandbys bool // the database is a PostgreSQL with synchronous standbys

	request, token, result []byte // of the key's row, unless it is ours
}

// claimTries is how often a key may vanish between the claim and the read. Purge
// can do that once, and again only to a key that has expired in the meantime.
const claimTries = 10

var errUnreadable = errors.New("retrysql: the key is taken, but its row cannot be read")

// take claims the key, or reads the row of the transaction that has committed it.
func (c claim[X]) take(ctx context.Context) (e entry, err error) {
	l := c.ledger
	for range claimTries {
		e.ours, err = scan(c.query(ctx, l.sql.claim, c.key, c.request, c.token, l.keep), &e.hasStandbys)
		if e.ours || err != nil {
			return e, err
		}
		found, err := c.read(ctx, &e)
		if found || err != nil {
			e.ours = bytes.Equal(e.token, c.token)
			return e, err
		}
	}
	return e, errUnreadable
}

func (c claim[X]) read(ctx context.Context, e *entry) (found bool, err error) {
	sql := &c.ledger.sql
	row := c.query(ctx, sql.read, c.key)
	if !sql.readsBase64 {
		return scan(row, &e.request, &e.token, &e.result)
	}
	var texts [3]*string
	found, err = scan(row, &texts[0], &texts[1], &texts[2], &e.hasStandbys)
	for i, column := range []*[]byte{&e.request, &e.token, &e.result} {
		if err == nil && texts[i] != nil {
			*column, err = base64.StdEncoding.DecodeString(*texts[i])
		}
	}
	return found, err
}

// makeCommitWait has the transaction write, so that its COMMIT waits for the
// standbys. They then have all that was committed before it.
func (c claim[X]) makeCommitWait(ctx context.Context) error {
	_, err := scan(c.query(ctx, c.ledger.sql.lock, c.key), new(bool))
	return err
}

var errClaimLost = fmt.Errorf("retrysql: %w: the transaction ended inside fn, "+
	"so its later statements may have committed without the key", retry.ErrOutcomeUnknown)

// store adds the result to our row, and starts its time to expiry again.
func (c claim[X]) store(ctx context.Context, result []byte) error {
	l := c.ledger
	stored, err := scanEither[bool](
		c.query(ctx, l.sql.store, result, l.keep, c.key, c.request, c.token),
		func() row { return c.query(ctx, l.sql.stored, c.key, c.token) },
	)
	if err == nil && !stored {
		return errClaimLost
	}
	return err
}

// query runs a statement in the claim's transaction.
func (c claim[X]) query(ctx context.Context, statement string, args ...any) row {
	for i, arg := range args {
		if binary, ok := arg.([]byte); ok && c.ledger.sql.takesBase64 {
			args[i] = base64.StdEncoding.EncodeToString(binary)
		}
	}
	return c.ledger.queryRow(c.tx, ctx, statement, args...)
}
