package step

import "context"

// A Transaction is the context that retrysql gives to a transaction's body.
type Transaction struct {
	context.Context
	EndedBy func(error) bool // matches the errors after which only a new transaction can succeed
}

type transactionKey struct{}

// Value lets [TransactionOf] find t.
func (t *Transaction) Value(key any) any {
	if key == (transactionKey{}) {
		return t
	}
	return t.Context.Value(key)
}

// TransactionOf returns the Transaction that ctx is derived from, or nil.
func TransactionOf(ctx context.Context) *Transaction {
	t, _ := ctx.Value(transactionKey{}).(*Transaction)
	return t
}

// A FailedTransaction is the marker on the failure of an attempt that had a
// transaction of its own, so that its conflict ends no other.
type FailedTransaction struct {
	Err error

	Conflict  bool // it is retried even if it comes of a batch that was partly done
	Settled   bool // it proves that no earlier attempt has committed
	DefaultIf bool // the policy's If is retrysql's, and so not the caller's word that a POST is safe
}

func (f *FailedTransaction) Error() string { return f.Err.Error() }
