package retryvet

// This file knows where each variable of the package gets its values.

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// A variableIndex is made in one walk, since the checks ask of it on every path.
type variableIndex struct {
	writes    map[*types.Var][]write
	addressed map[*types.Var]bool // so it may be written through a pointer
}

// A write is a statement that gives a variable a value.
type write struct {
	stmt  ast.Node
	value ast.Expr // nil if it is no expression of its own
}

func (c *checker) indexVariables() variableIndex {
	index := variableIndex{writes: map[*types.Var][]write{}, addressed: map[*types.Var]bool{}}
	for _, file := range c.pass.Files {
		for n := range ast.Preorder(file) {
			for target, value := range assignments(n) {
				if v := c.variable(target); v != nil {
					index.writes[v] = append(index.writes[v], write{n, value})
				}
			}
			if address, ok := n.(*ast.UnaryExpr); ok && address.Op == token.AND {
				index.addressed[c.variable(address.X)] = true
			}
		}
	}
	return index
}

// variable returns the variable that expr names, or nil.
func (c *checker) variable(expr ast.Expr) *types.Var {
	id, ok := ast.Unparen(expr).(*ast.Ident)
	if !ok {
		return nil
	}
	v, _ := c.ObjectOf(id).(*types.Var)
	return v
}

func (c *checker) assigns(root ast.Node, v *types.Var) bool {
	return slices.ContainsFunc(c.index().writes[v], func(w write) bool { return holds(root, w.stmt.Pos()) })
}

// givenTo returns all that root gives to v. For one of several results, that is the call.
func (c *checker) givenTo(root ast.Node, v *types.Var) (values []ast.Expr) {
	for _, w := range c.index().writes[v] {
		value := w.value
		if assignment, ok := w.stmt.(*ast.AssignStmt); ok && value == nil {
			value = assignment.Rhs[0]
		}
		if value != nil && holds(root, w.stmt.Pos()) {
			values = append(values, value)
		}
	}
	return values
}

// valuesOf returns all that a local variable is given, with nil for a value that
// is no expression of its own.
func (c *checker) valuesOf(id *ast.Ident) (values []ast.Expr) {
	v, ok := c.Uses[id].(*types.Var)
	if !ok || v.Kind() != types.LocalVar {
		return nil
	}
	for _, w := range c.index().writes[v] {
		values = append(values, w.value)
	}
	if c.index().addressed[v] {
		values = append(values, nil)
	}
	return values
}

// maxSteps bounds a search through variables, which may be given each other's values.
const maxSteps = 10

// valueOf looks through conversions, and through local variables that are given
// a value just once.
func (c *checker) valueOf(e ast.Expr) ast.Expr {
	for range maxSteps {
		e = ast.Unparen(e)
		if call, ok := e.(*ast.CallExpr); ok && c.Types[call.Fun].IsType() {
			e = call.Args[0]
			continue
		}
		id, ok := e.(*ast.Ident)
		if !ok {
			break
		}
		values := c.valuesOf(id)
		if len(values) != 1 || values[0] == nil {
			break
		}
		e = values[0]
	}
	return e
}
