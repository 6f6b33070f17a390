package retryvet

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"iter"

	"golang.org/x/tools/go/types/typeutil"
)

// calleeName returns "path.Func" or "(*path.Type).Method", or "" for any other callee.
func (c *checker) calleeName(call *ast.CallExpr) string {
	if fn, ok := typeutil.Callee(c.Info, call).(*types.Func); ok {
		return fn.Origin().FullName()
	}
	return ""
}

// lastName returns the f of f or x.f, or "".
func lastName(e ast.Expr) string {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		return e.Name
	case *ast.SelectorExpr:
		return e.Sel.Name
	}
	return ""
}

// method returns the receiver and the name if n is a method call.
func (c *checker) method(n ast.Node) (receiver ast.Expr, name string) {
	if call, ok := n.(*ast.CallExpr); ok {
		if sel, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok && c.Selections[sel] != nil {
			return sel.X, sel.Sel.Name
		}
	}
	return nil, ""
}

// builtin returns the arguments if n is a call of that built-in function.
func (c *checker) builtin(n ast.Node, name string) []ast.Expr {
	if call, ok := n.(*ast.CallExpr); ok && typeutil.Callee(c.Info, call) == types.Universe.Lookup(name) {
		return call.Args
	}
	return nil
}

// containers yields e, and then what e is part of: for a.b[i], also a.b and a.
func (c *checker) containers(e ast.Expr) iter.Seq[ast.Expr] {
	return func(yield func(ast.Expr) bool) {
		for e := ast.Unparen(e); e != nil && yield(e); {
			switch part := e.(type) {
			case *ast.IndexExpr:
				e = ast.Unparen(part.X)
			case *ast.StarExpr:
				e = ast.Unparen(part.X)
			case *ast.SelectorExpr:
				if c.Selections[part] == nil {
					return // a qualified name
				}
				e = ast.Unparen(part.X)
			default:
				return
			}
		}
	}
}

// root returns the variable that e is or is part of, or nil.
func (c *checker) root(e ast.Expr) (v *types.Var) {
	for e := range c.containers(e) {
		switch e := e.(type) {
		case *ast.Ident:
			v, _ = c.ObjectOf(e).(*types.Var)
		case *ast.SelectorExpr:
			v, _ = c.Uses[e.Sel].(*types.Var)
		default:
			v = nil
		}
	}
	if v == nil || v.IsField() || v.Name() == "_" {
		return nil
	}
	return v
}

// same reports whether a and b name the same variable, field or element.
func (c *checker) same(a, b ast.Expr) bool {
	v := c.root(a)
	return v != nil && v == c.root(b) && types.ExprString(ast.Unparen(a)) == types.ExprString(ast.Unparen(b))
}

// within reports whether part is whole, or a field or an element of it.
func (c *checker) within(part, whole ast.Expr) bool {
	if pointee, ok := ast.Unparen(whole).(*ast.StarExpr); ok { // p.f is part of *p
		whole = pointee.X
	}
	for e := range c.containers(part) {
		if c.same(e, whole) {
			return true
		}
	}
	return false
}

func (c *checker) isOne(e ast.Expr) bool {
	v := c.Types[e].Value
	return v != nil && constant.ToInt(v).String() == "1"
}

func (c *checker) mentions(n ast.Node, v *types.Var) bool {
	return contains(n, func(n ast.Node) bool {
		id, ok := n.(*ast.Ident)
		return ok && c.Uses[id] == v
	})
}

// assignments yields what n assigns to, each with its value, or with nil if that
// is no expression of its own.
func assignments(n ast.Node) iter.Seq2[ast.Expr, ast.Expr] {
	var targets, values []ast.Expr
	switch n := n.(type) {
	case *ast.AssignStmt:
		targets = n.Lhs
		if n.Tok == token.ASSIGN || n.Tok == token.DEFINE {
			values = n.Rhs
		}
	case *ast.IncDecStmt:
		targets = []ast.Expr{n.X}
	case *ast.RangeStmt:
		targets = []ast.Expr{n.Key, n.Value}
	case *ast.ValueSpec:
		values = n.Values
		if values != nil {
			for _, name := range n.Names {
				targets = append(targets, name)
			}
		}
	}
	return func(yield func(target, value ast.Expr) bool) {
		for i, target := range targets {
			var value ast.Expr
			if len(values) == len(targets) {
				value = values[i]
			}
			if target != nil && !yield(ast.Unparen(target), value) {
				return
			}
		}
	}
}

// fieldOf returns the value that a keyed literal gives to a field, or nil.
func fieldOf(lit *ast.CompositeLit, name string) ast.Expr {
	for _, e := range lit.Elts {
		if pair, ok := e.(*ast.KeyValueExpr); ok && lastName(pair.Key) == name {
			return pair.Value
		}
	}
	return nil
}

func contains(root ast.Node, found func(ast.Node) bool) bool {
	for n := range ast.Preorder(root) {
		if found(n) {
			return true
		}
	}
	return false
}

func holds(n ast.Node, pos token.Pos) bool { return n.Pos() <= pos && pos < n.End() }

// typeName returns "path.Name" for a named type or a pointer to one, or "".
func typeName(t types.Type) string {
	if pointer, ok := types.Unalias(t).(*types.Pointer); ok {
		t = pointer.Elem()
	}
	if named, ok := types.Unalias(t).(*types.Named); ok && named.Obj().Pkg() != nil {
		return named.Obj().Pkg().Path() + "." + named.Obj().Name()
	}
	return ""
}

// methodOf returns t's exported method of that name, or nil.
func methodOf(t types.Type, name string) *types.Func {
	found, _, _ := types.LookupFieldOrMethod(t, true, nil, name)
	fn, _ := found.(*types.Func)
	return fn
}
