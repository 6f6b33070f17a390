package retryvet

// This file knows the calls and channels of a loop by their types and names.

import (
	"go/ast"
	"go/token"
	"go/types"
	"iter"
	"regexp"
	"slices"

	"golang.org/x/tools/go/types/typeutil"
)

// outsideFuncs yields the nodes of root. It yields a function literal, but not its inside.
func outsideFuncs(root ast.Node) iter.Seq[ast.Node] {
	return func(yield func(ast.Node) bool) {
		more := true
		ast.Inspect(root, func(n ast.Node) bool {
			more = more && (n == nil || yield(n))
			_, isFunc := n.(*ast.FuncLit)
			return more && !isFunc
		})
	}
}

func containsOutsideFuncs(root ast.Node, found func(ast.Node) bool) bool {
	for n := range outsideFuncs(root) {
		if found(n) {
			return true
		}
	}
	return false
}

func (c *checker) callee(call *ast.CallExpr) types.Object { return typeutil.Callee(c.Info, call) }

func isError(t types.Type) bool {
	return t != nil && types.Identical(t, types.Universe.Lookup("error").Type())
}

func endsInError(t types.Type) bool {
	if results, ok := t.(*types.Tuple); ok {
		return results.Len() > 0 && isError(results.At(results.Len()-1).Type())
	}
	return isError(t)
}

// returnsError is endsInError for an error in any place.
func returnsError(t types.Type) bool {
	if results, ok := t.(*types.Tuple); ok {
		return slices.ContainsFunc(slices.Collect(results.Variables()), func(v *types.Var) bool { return isError(v.Type()) })
	}
	return isError(t)
}

func isBasic(t types.Type, info types.BasicInfo) bool {
	if t == nil {
		return false
	}
	basic, ok := t.Underlying().(*types.Basic)
	return ok && basic.Info()&info != 0
}

func isBool(t types.Type) bool     { return isBasic(t, types.IsBoolean) }
func isInteger(t types.Type) bool  { return isBasic(t, types.IsInteger) }
func isDuration(t types.Type) bool { return typeName(t) == "time.Duration" }
func isTime(t types.Type) bool     { return isDuration(t) || typeName(t) == "time.Time" }
func isContext(t types.Type) bool  { return typeName(t) == "context.Context" }

// elementOf returns the element type of a slice, an array or a channel, or nil.
func elementOf(t types.Type) types.Type {
	if t == nil {
		return nil
	}
	if container, ok := t.Underlying().(interface{ Elem() types.Type }); ok {
		return container.Elem()
	}
	return nil
}

func holdsDurations(t types.Type) bool { return isDuration(elementOf(t)) }

// isSignal reports whether a channel carries only the fact that something has happened.
func isSignal(channel types.Type) bool {
	element := elementOf(channel)
	if element == nil {
		return false
	}
	fields, isStruct := element.Underlying().(*types.Struct)
	return (isStruct && fields.NumFields() == 0) || isBool(element) || typeName(element) == "os.Signal"
}

// channelOf returns the channel that n receives from, or nil.
func channelOf(n ast.Node) ast.Expr {
	switch n := n.(type) {
	case *ast.ExprStmt:
		return channelOf(ast.Unparen(n.X))
	case *ast.AssignStmt:
		return channelOf(ast.Unparen(n.Rhs[0]))
	case *ast.UnaryExpr:
		if n.Op == token.ARROW {
			return ast.Unparen(n.X)
		}
	}
	return nil
}

func (c *checker) isTicks(channel ast.Expr) bool {
	t := c.TypeOf(channel)
	if t == nil {
		return false
	}
	_, isChannel := t.Underlying().(*types.Chan)
	return isChannel && typeName(elementOf(t)) == "time.Time"
}

// isTimeout reports whether a channel fires once, at a time that was set before the loop.
func (l *loop) isTimeout(channel ast.Expr) bool {
	v := l.root(channel)
	if !l.isTicks(channel) || v == nil || holds(l.body, v.Pos()) || l.assigns(l.body, v) {
		return false
	}
	isReset := contains(l.body, func(n ast.Node) bool {
		receiver, name := l.method(n)
		return name == "Reset" && l.root(receiver) == v
	})
	return !isReset && slices.ContainsFunc(l.givenTo(l.decl, v), func(given ast.Expr) bool {
		call, ok := given.(*ast.CallExpr)
		return ok && (lastName(call.Fun) == "After" || lastName(call.Fun) == "NewTimer")
	})
}

var (
	logName = regexp.MustCompile(`^((F?[pP]rint|[lL]og|[dD]ebug|[iI]nfo|[wW]arn|Warning|Error|Trace|Notice|Msg)` +
		`(f|ln|w|S|Context)?|V|With\w*)$`)
	makesError = regexp.MustCompile(`^(New|Newf|Errorf|[nN]ew\w*Err(or)?)$`)
	wrapsError = regexp.MustCompile(`^(Wrapf?|WithStack(Trace)?|WithMessagef?|Trace|Annotatef?)$`)

	plumbing = []string{
		"bytes", "cmp", "context", "errors", "fmt", "math", "math/rand", "math/rand/v2", "strconv", "strings", "time",
	}
)

func isLog(call *ast.CallExpr) bool { return logName.MatchString(lastName(call.Fun)) }

// isWork reports whether a call may be an attempt, and is not part of the loop around one.
func (c *checker) isWork(call *ast.CallExpr) bool {
	if c.Types[call.Fun].IsType() || c.Types[call.Fun].IsBuiltin() || isTime(c.TypeOf(call)) || c.isPlumbing(call) {
		return false
	}
	makes := isError(c.TypeOf(call)) && makesError.MatchString(lastName(call.Fun))
	return !isLog(call) && !c.isWait(call) && !makes && c.wrapsOnly(call) == nil
}

func (c *checker) isPlumbing(call *ast.CallExpr) bool {
	callee := c.callee(call)
	return callee != nil && callee.Pkg() != nil && slices.Contains(plumbing, callee.Pkg().Path())
}

// wrapsOnly returns the argument of a call that is nil exactly if that argument is, or nil.
func (c *checker) wrapsOnly(call *ast.CallExpr) ast.Expr {
	if wrapsError.MatchString(lastName(call.Fun)) && len(call.Args) > 0 && isError(c.TypeOf(call.Args[0])) {
		return call.Args[0]
	}
	return nil
}

// isSentinel reports whether expr names an error of a package.
func (c *checker) isSentinel(expr ast.Expr) bool {
	v := c.root(expr)
	return v != nil && v.Kind() == types.PackageVar && v.Name() == lastName(expr) && isError(v.Type())
}

// contextOf returns ctx if expr is a call of that method of a context, or nil.
func (c *checker) contextOf(expr ast.Expr, method string) ast.Expr {
	if receiver, name := c.method(ast.Unparen(expr)); name == method && isContext(c.TypeOf(receiver)) {
		return receiver
	}
	return nil
}

// asksOfContext reports whether n is a context's error, or one that a context ends with.
func (c *checker) asksOfContext(n ast.Node) bool {
	expr, ok := n.(ast.Expr)
	if !ok {
		return false
	}
	name := lastName(expr)
	_, isCall := expr.(*ast.CallExpr)
	return name == "Canceled" || name == "DeadlineExceeded" || c.contextOf(expr, "Err") != nil ||
		(isCall && isBool(c.TypeOf(expr)) && c.takesOnlyContext(expr.(*ast.CallExpr)))
}

func (c *checker) takesOnlyContext(call *ast.CallExpr) bool {
	return len(call.Args) == 1 && isContext(c.TypeOf(call.Args[0])) && saysEnded(lastName(call.Fun))
}

var saysEnded = regexp.MustCompile(`(?i)done|cancel|stop|clos|expired`).MatchString

// takesContext reports whether a call is given a context that can end, and that outlasts the turn.
func (l *loop) takesContext(call *ast.CallExpr) bool {
	return slices.ContainsFunc(call.Args, func(arg ast.Expr) bool {
		v := l.variable(arg)
		return v != nil && isContext(v.Type()) && !holds(l.body, v.Pos()) && l.canEnd(v)
	})
}

var neverEnds = []string{"context.Background", "context.TODO", "context.WithoutCancel"}

// canEnd is false for a context that, where the loop begins, is sure to be made from
// context.Background with no way to end it.
func (l *loop) canEnd(ctx *types.Var) bool { return l.canEndAt(ctx, l.body.Pos(), maxSteps) }

func (l *loop) canEndAt(ctx *types.Var, pos token.Pos, steps int) bool {
	if ctx.Kind() == types.PackageVar || steps == 0 {
		return false
	}
	for _, w := range slices.Backward(l.index().writes[ctx]) {
		if w.stmt.End() > pos {
			continue
		}
		if !l.isEndless(w, steps) {
			return true
		}
		if scope := l.pass.Pkg.Scope().Innermost(w.stmt.Pos()); scope.Contains(pos) { // it is under no condition
			return false
		}
	}
	return true
}

// isEndless reports whether w gives its variable a context that cannot end.
func (l *loop) isEndless(w write, steps int) bool {
	call, ok := w.value.(*ast.CallExpr) // with a second result, there is a cancel function
	return ok && contains(call, func(n ast.Node) bool {
		if inner, ok := n.(*ast.CallExpr); ok {
			return slices.Contains(neverEnds, l.calleeName(inner))
		}
		id, ok := n.(*ast.Ident)
		return ok && isContext(l.TypeOf(id)) && l.variable(id) != nil && !l.canEndAt(l.variable(id), w.stmt.Pos(), steps-1)
	})
}

// hasOwnTimeout reports whether the loop's own function has given ctx a deadline.
func (l *loop) hasOwnTimeout(ctx ast.Expr) bool {
	return slices.ContainsFunc(l.givenTo(l.fnBody, l.variable(ctx)), func(given ast.Expr) bool {
		call, ok := given.(*ast.CallExpr)
		return ok && setsDeadline(l.calleeName(call))
	})
}

var setsDeadline = regexp.MustCompile(`^context\.With(Timeout|Deadline)`).MatchString
