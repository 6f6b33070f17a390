package step

import (
	"context"
	"sync/atomic"
)

// A Transaction is the context that retrysql gives to a transaction's body.
type Transaction struct {
	context.Context
	IsConflict func(error) bool // matches the errors that end the transaction
	IsEcho     func(error) bool // matches those that only say that an earlier one has ended it

	values context.Context // t's parent
	over   atomic.Bool
}

// Begin makes t a child of ctx. If that is a Notes, only Value goes through it, since
// database/sql and a driver call the other methods at every step.
func (t *Transaction) Begin(ctx context.Context) {
	t.Context = ctx
	t.values = ctx
	if notes, ok := ctx.(*Notes); ok {
		t.Context = notes.Context
	}
}

type transactionKey struct{}

// Value lets [TransactionOf] find t, until it is over. It hides every [Report] further out.
func (t *Transaction) Value(key any) any {
	switch {
	case key == (transactionKey{}) && !t.over.Load():
		return t
	case key == (reportKey{}):
		return nil
	}
	return t.values.Value(key)
}

// TransactionOf returns the Transaction whose body ctx is of, or nil.
func TransactionOf(ctx context.Context) *Transaction {
	t, _ := ctx.Value(transactionKey{}).(*Transaction)
	return t
}

// End is called once t has committed or rolled back, since its context may outlive it.
func (t *Transaction) End() { t.over.Store(true) }

// EndedBy reports whether only a new transaction can succeed after err.
func (t *Transaction) EndedBy(err error) bool {
	return !t.over.Load() && (t.IsConflict(err) || t.IsEcho(err))
}

// WithCause returns err, which has ended t. If err is only an echo, the failure
// before it is in the result too, and comes first for errors.As. before may be nil.
func (t *Transaction) WithCause(err, before error) error {
	if before == nil || !t.IsEcho(err) {
		return err
	}
	return Explain(err, before)
}
