package retryvet

import (
	"go/ast"
	"go/token"
	"go/types"
)

// checkShared finds a Budget, a Host or a Hedge that only one call can ever use.
func (r *retried) checkShared() {
	if r.kind != batched && r.kind != resumed { // these may live long enough to need a budget of their own
		r.checkPolicy(r.call.Args[1])
	}
	if r.kind == hedged {
		r.checkHedge(r.call.Args[2])
	}
}

// checkSharedOptions is checkShared for the options of a gRPC call.
func (c *checker) checkSharedOptions(call *ast.CallExpr) {
	if !c.isUnaryRPC(call) {
		return
	}
	for _, arg := range call.Args {
		if option, ok := ast.Unparen(arg).(*ast.CallExpr); ok {
			switch c.calleeName(option) {
			case grpcPath + ".WithPolicy":
				c.checkPolicy(option.Args[0])
			case grpcPath + ".WithHedge":
				c.checkHedge(option.Args[0])
			}
		}
	}
}

func (c *checker) checkPolicy(policy ast.Expr) {
	lit, ok := ast.Unparen(policy).(*ast.CompositeLit)
	if !ok {
		return
	}
	if budget := fieldOf(lit, "Budget"); c.madeHere(budget) != nil {
		c.report(budget, "shared", nil, "this Budget is made for this one call, so it limits nothing in an outage: "+
			"make one for each dependency, and share it")
	}
	if host := c.madeHere(fieldOf(lit, "Host")); host != nil && fieldOf(host, "Throttled") == nil { // which may turn holding off
		c.report(fieldOf(lit, "Host"), "shared", nil, "this Host is made for this one call, so it never learns of an outage: "+
			"make one for each server, and share it")
	}
}

func (c *checker) checkHedge(hedge ast.Expr) {
	if lit := c.madeHere(hedge); lit != nil && fieldOf(lit, "After") == nil {
		c.report(hedge, "shared", nil,
			"this Hedge is made for this one call, so it never learns its wait and starts no copy: "+
				"make one for each kind of call, and share it")
	}
}

// madeHere returns the literal of &T{...} or new(T{...}), an empty one for new(T),
// and otherwise nil.
func (c *checker) madeHere(e ast.Expr) (lit *ast.CompositeLit) {
	if addr, ok := ast.Unparen(e).(*ast.UnaryExpr); ok && addr.Op == token.AND {
		lit, _ = ast.Unparen(addr.X).(*ast.CompositeLit)
	}
	if args := c.builtin(ast.Unparen(e), "new"); args != nil {
		lit, _ = ast.Unparen(args[0]).(*ast.CompositeLit)
		if c.Types[args[0]].IsType() {
			lit = new(ast.CompositeLit)
		}
	}
	return lit
}

// isUnaryRPC reports whether call has the shape of a generated client's method.
func (c *checker) isUnaryRPC(call *ast.CallExpr) bool {
	receiver, _ := c.method(call)
	sig, ok := c.TypeOf(call.Fun).(*types.Signature)
	return receiver != nil && ok && types.IsInterface(c.TypeOf(receiver)) && sig.Variadic() && sig.Params().Len() == 3 &&
		sig.Results().Len() == 2 && typeName(sig.Params().At(0).Type()) == "context.Context"
}
