package retryvet

import (
	"go/ast"
	"go/constant"
	"go/types"
	"slices"
)

var durationFields = []string{"AttemptTimeout", "MaxElapsed", "MaxRetryAfter", "Base", "Max", "After"}

// checkUnit finds a duration of ours that was written without its unit.
func (c *checker) checkUnit(n ast.Node, stack []ast.Node) {
	for _, e := range c.durationsIn(n, stack) {
		value := c.Types[e].Value
		if value == nil || !c.isBare(e) {
			continue
		}
		if ns, exact := constant.Int64Val(constant.ToInt(value)); exact && 1 <= ns && ns <= 999 {
			c.report(e, "unit", nil, "%[1]s is %[2]d nanoseconds here: give it a unit, as in %[2]d * time.Second",
				types.ExprString(e), ns)
		}
	}
}

// durationsIn returns the expressions that n makes durations of ours.
func (c *checker) durationsIn(n ast.Node, stack []ast.Node) (durations []ast.Expr) {
	switch n := n.(type) {
	case *ast.CallExpr:
		_, isOperand := stack[len(stack)-1].(*ast.BinaryExpr)
		makesConstant := c.Types[n.Fun].IsType() && typeName(c.TypeOf(n)) == retryPath+".Constant"
		if c.calleeName(n) == retryPath+".After" || (makesConstant && !isOperand) {
			return n.Args[:1]
		}
		if c.calleeName(n) == sqlPath+".NewLedger" && len(n.Args) > 1 {
			return n.Args[1:2]
		}
	case *ast.CompositeLit:
		return c.durationElements(n)
	}
	for target, value := range assignments(n) {
		field, isField := target.(*ast.SelectorExpr)
		setsField := isField && c.isDurationField(c.Uses[field.Sel])
		if value != nil && (setsField || typeName(c.TypeOf(target)) == retryPath+".Constant") {
			durations = append(durations, value)
		}
	}
	return durations
}

func (c *checker) durationElements(lit *ast.CompositeLit) (durations []ast.Expr) {
	isSchedule := typeName(c.TypeOf(lit)) == retryPath+".Schedule"
	for _, e := range lit.Elts {
		var key *ast.Ident
		if pair, ok := e.(*ast.KeyValueExpr); ok {
			key, _ = pair.Key.(*ast.Ident)
			e = pair.Value
		}
		if isSchedule || c.isDurationField(c.Uses[key]) {
			durations = append(durations, e)
		}
	}
	return durations
}

func (c *checker) isDurationField(obj types.Object) bool {
	v, ok := obj.(*types.Var)
	return ok && v.IsField() && isOurs(v.Pkg()) && slices.Contains(durationFields, v.Name()) && isDuration(v.Type())
}

// isBare reports whether constant e is made of numbers alone. A conversion to
// Constant is left to be found by itself.
func (c *checker) isBare(e ast.Expr) bool {
	return !contains(e, func(n ast.Node) bool {
		id, _ := n.(*ast.Ident)
		switch obj := c.Uses[id].(type) {
		case *types.Const:
			return typeName(obj.Type()) != ""
		case *types.TypeName:
			return isOurs(obj.Pkg())
		}
		return false
	})
}
