package step

import "context"

// A Report is the context that retrysql gives to a Transactor. The body gets only the
// Transaction in it, so a Transactor that the body calls cannot report for this one.
type Report struct {
	Transaction

	// What retrysql.Tx reports. Another Transactor leaves these zero.
	ReadOnly bool
	Rollback Rollback
}

// A Rollback says what has come of one.
type Rollback uint8

// The values of a Rollback.
const (
	RollbackUnknown Rollback = iota
	RollbackSucceeded
	RollbackFailed // which shows that the connection was cut
)

type reportKey struct{}

// Value lets [ReportOf] find r.
func (r *Report) Value(key any) any {
	if key == (reportKey{}) {
		return r
	}
	return r.Transaction.Value(key)
}

// ReportOf takes a Transactor's context. It returns nil unless a loop of retrysql has made
// the call. It also returns the context for BEGIN, which is faster without the body's layers.
func ReportOf(ctx context.Context) (_ *Report, begin context.Context) {
	if r, ok := ctx.(*Report); ok {
		return r, r.Context
	}
	r, _ := ctx.Value(reportKey{}).(*Report) // beneath a Transactor that wraps ours
	return r, ctx
}
