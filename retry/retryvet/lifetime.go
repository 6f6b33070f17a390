package retryvet

import (
	"go/ast"
	"go/types"
	"slices"
)

const httpResponse = "net/http.Response"

var rowsTypes = []string{
	"database/sql.Rows", "database/sql.Row",
	"github.com/jmoiron/sqlx.Rows", "github.com/jmoiron/sqlx.Row",
	"github.com/jackc/pgx/v5.Rows", "github.com/jackc/pgx/v5.Row",
}

// checkLifetime finds a result that is dead by the time the call returns it.
func (r *retried) checkLifetime() {
	if (r.kind != hedged && r.kind != transaction) || r.sig.Results().Len() < 2 {
		return
	}
	result := r.fn.Type.Results.List[0].Type
	name := typeName(r.TypeOf(result))
	text := types.ExprString(result)
	switch {
	case slices.Contains(rowsTypes, name) && r.kind == transaction:
		r.report(result, "lifetime", nil, "the transaction ends before the caller can read this %s: "+
			"scan the rows inside the body, and return the values", text)
	case slices.Contains(rowsTypes, name):
		r.report(result, "lifetime", nil, "Hedged ends the context of this %s, and never closes the loser's: "+
			"scan the rows inside the function, and return the values", text)
	case name == httpResponse && r.kind == hedged && !contains(r.fn, replacesBody):
		r.report(result, "lifetime", nil, "Hedged ends the context of this %s, and never closes the loser's: "+
			"read the body inside the function, or use retryhttp.Transport.Hedge", text)
	}
}

// replacesBody reports whether n may put a copy in place of a response's body.
func replacesBody(n ast.Node) bool {
	for target := range assignments(n) {
		if field, ok := target.(*ast.SelectorExpr); ok && field.Sel.Name == "Body" {
			return true
		}
	}
	return false
}
