package retryvet

import (
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"strings"

	"golang.org/x/tools/go/analysis"
)

// The methods that run a statement in database/sql, sqlx and pgx, and in GORM.
// Prepare is none: its result can be moved into the transaction.
var (
	statement     = regexp.MustCompile(`^((Must|Named)?(Exec|Query)(Row)?x?|Get|Select)(Context)?$|^(SendBatch|CopyFrom)$`)
	gormStatement = regexp.MustCompile(`^(Exec|Create|CreateInBatches|Save|Updates?|UpdateColumns?|Delete|` +
		`Find|First|FirstOrCreate|Take|Last|Scan|Count|Pluck|Rows?)$`)
)

const gormDB = "gorm.io/gorm.DB"

// checkOutside finds a statement that bypasses the transaction.
func (r *retried) checkOutside() {
	handle := r.handleOf(r.transactor(), 0)
	if handle == nil || !r.outer(handle) || r.reassigns(handle) {
		return
	}
	r.walk(func(n ast.Node, _ []ast.Node) {
		receiver, name := r.method(n)
		if receiver == nil {
			return
		}
		runs := statement
		if typeName(r.TypeOf(receiver)) == gormDB {
			runs = gormStatement
			receiver = r.chainStart(receiver)
		}
		if runs.MatchString(name) && r.same(receiver, handle) {
			r.report(receiver, "outside", r.useTransaction(receiver, name),
				"%s.%s runs outside the transaction, so a rollback does not undo it and a retry repeats it: "+
					"call it on the body's transaction",
				types.ExprString(handle), name)
		}
	})
}

// transactor returns the call's Transactor, or that of its ledger.
func (r *retried) transactor() ast.Expr {
	made, ok := r.valueOf(r.call.Args[2]).(*ast.CallExpr)
	if ok && r.calleeName(made) == sqlPath+".NewLedger" && len(made.Args) > 2 {
		return made.Args[2]
	}
	return r.call.Args[2]
}

// handleOf returns what a Transactor begins its transactions on, or nil.
func (r *retried) handleOf(transactor ast.Expr, depth int) ast.Expr {
	switch e := r.valueOf(transactor).(type) {
	case *ast.CallExpr:
		switch r.calleeName(e) {
		case sqlPath + ".Tx":
			if begin, ok := r.valueOf(e.Args[0]).(*ast.SelectorExpr); ok && r.Selections[begin] != nil {
				return begin.X
			}
		case testPath + ".Twice", testPath + ".LoseCommit":
			if depth < maxSteps {
				return r.handleOf(e.Args[0], depth+1)
			}
		}
	case *ast.FuncLit:
		for n := range ast.Preorder(e) {
			if receiver, name := r.method(n); name == "Transaction" && typeName(r.TypeOf(receiver)) == gormDB {
				return r.chainStart(receiver)
			}
			call, ok := n.(*ast.CallExpr)
			if ok && len(call.Args) > 1 && strings.HasPrefix(r.calleeName(call), "github.com/jackc/pgx/v5.Begin") {
				return call.Args[1]
			}
		}
	}
	return nil
}

// chainStart returns the db of db.Model(m).Where(q).
func (r *retried) chainStart(e ast.Expr) ast.Expr {
	if receiver, _ := r.method(ast.Unparen(e)); receiver != nil && typeName(r.TypeOf(receiver)) == gormDB {
		return r.chainStart(receiver)
	}
	return e
}

// reassigns reports whether handle, or a part of it, may have come to name something else.
func (r *retried) reassigns(handle ast.Expr) bool {
	return contains(r.decl, func(n ast.Node) bool {
		for target := range assignments(n) {
			id, _ := target.(*ast.Ident)
			if r.Defs[id] == nil && n.Pos() > r.handleSince() && (r.within(handle, target) || r.within(target, handle)) {
				return true
			}
		}
		return false
	})
}

// handleSince returns where the Transactor or fn is written, whichever is first.
func (r *retried) handleSince() token.Pos {
	return min(r.valueOf(r.transactor()).Pos(), r.fn.Pos())
}

// useTransaction replaces receiver with fn's parameter, if that is in scope and
// has the very same method.
func (r *retried) useTransaction(receiver ast.Expr, method string) []analysis.SuggestedFix {
	tx := r.sig.Params().At(r.sig.Params().Len() - 1)
	old := methodOf(r.TypeOf(receiver), method)
	wanted := methodOf(tx.Type(), method)
	_, inScope := r.pass.Pkg.Scope().Innermost(receiver.Pos()).LookupParent(tx.Name(), receiver.Pos())
	if inScope != tx || old == nil || wanted == nil || !types.Identical(old.Type(), wanted.Type()) {
		return nil
	}
	return []analysis.SuggestedFix{{
		Message:   "Use " + tx.Name(),
		TextEdits: []analysis.TextEdit{{Pos: receiver.Pos(), End: receiver.End(), NewText: []byte(tx.Name())}},
	}}
}
