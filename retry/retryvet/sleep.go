package retryvet

import (
	"go/ast"
	"go/types"
)

// checkSleep finds a wait that a context in scope cannot end.
func (l *loop) checkSleep() {
	if l.sleep == nil {
		return
	}
	if ctx := l.contextInScope(); ctx != "" {
		l.reportLoop(l.sleep, "sleep", "waits in time.Sleep, which "+ctx+" cannot interrupt", "stops waiting when it ends")
	}
}

// contextInScope returns an expression for a context that the loop should obey, or "".
// A function literal may be meant to outlive a context that it does not mention.
func (l *loop) contextInScope() (found string) {
	innermost := l.pass.Pkg.Scope().Innermost(l.stmt.Pos())
	for n := range ast.Preorder(l.fn) {
		id, ok := n.(*ast.Ident)
		if !ok || id.Name == "_" {
			continue
		}
		v := l.variable(id)
		if _, visible := innermost.LookupParent(id.Name, l.stmt.Pos()); v == nil || visible != v {
			continue
		}
		switch {
		case isContext(v.Type()) && !l.canEnd(v): // the function has chosen to go on
			return ""
		case isContext(v.Type()):
			found = v.Name()
		case found == "" && v.Kind() == types.ParamVar && typeName(v.Type()) == "net/http.Request":
			found = v.Name() + ".Context()"
		}
	}
	return found
}
