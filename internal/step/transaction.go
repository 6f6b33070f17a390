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
