package retryvet

import (
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
)

// These give the argument that a function reads.
var (
	sendsBody = map[string]int{
		"net/http.NewRequest": 2, "net/http.NewRequestWithContext": 3, "net/http.Post": 2, "(*net/http.Client).Post": 2,
	}
	consumes = map[string]int{
		"io.ReadAll": 0, "io/ioutil.ReadAll": 0, "io.Copy": 1, "io.CopyBuffer": 1, "io.CopyN": 1,
		"(*bytes.Buffer).ReadFrom": 0, "(*os.File).ReadFrom": 0, "bufio.NewScanner": 0, "compress/gzip.NewReader": 0,
		"encoding/json.NewDecoder": 0, "encoding/xml.NewDecoder": 0,
		"encoding/gob.NewDecoder": 0, "encoding/csv.NewReader": 0,
	}
	wraps = map[string]bool{
		"io.NopCloser": true, "io/ioutil.NopCloser": true,
		"io.LimitReader": true, "io.TeeReader": true, "bufio.NewReader": true,
	}
)

var (
	rewinding = regexp.MustCompile(`(?i)seek|rewind`)
	harmless  = regexp.MustCompile(`^(Close|Name|Stat|Len|Size|String|Bytes|ReadAt)$`)
)

// checkReader finds an outer reader that only the first attempt can read.
func (r *retried) checkReader() {
	rewinds := func(n ast.Node) bool {
		call, ok := n.(*ast.CallExpr)
		return ok && rewinding.MatchString(lastName(call.Fun))
	}
	if contains(r.fn, rewinds) {
		return
	}
	r.walk(func(n ast.Node, _ []ast.Node) {
		reader := r.unwrap(r.readBy(n))
		if reader == nil || !r.outer(reader) || r.isEndless(reader) {
			return
		}
		// An earlier use may refill it. If that was a read, it has been reported.
		uses := r.usesOf(reader)
		renews := func(n ast.Node) bool { return rewinds(n) || r.refills(n, reader) }
		if (len(uses) > 0 && uses[0] < reader.Pos()) || r.elsewhere(renews) ||
			contains(r.fn, func(n ast.Node) bool { return r.refills(n, reader) }) {
			return
		}
		r.report(reader, "reader", nil, "the first attempt uses up %s, so a retry finds it empty: "+
			"make the reader inside the function, or Seek to its start there", types.ExprString(reader))
	})
}

// readBy returns what n consumes or makes a request's body, or nil.
func (r *retried) readBy(n ast.Node) ast.Expr {
	for target, value := range assignments(n) {
		field, ok := target.(*ast.SelectorExpr)
		if ok && field.Sel.Name == "Body" && typeName(r.TypeOf(field.X)) == "net/http.Request" {
			return value
		}
	}
	call, ok := n.(*ast.CallExpr)
	if !ok {
		return nil
	}
	if i, ok := sendsBody[r.calleeName(call)]; ok && i < len(call.Args) {
		return call.Args[i]
	}
	if r.kind == polled {
		return nil // a poll may well read what has come since the last one
	}
	if i, ok := consumes[r.calleeName(call)]; ok && i < len(call.Args) {
		return call.Args[i]
	}
	if receiver, name := r.method(call); name == "WriteTo" && methodOf(r.TypeOf(receiver), "Read") != nil {
		return receiver
	}
	return nil
}

func (r *retried) unwrap(e ast.Expr) ast.Expr {
	switch e := ast.Unparen(e).(type) {
	case *ast.CallExpr:
		if wraps[r.calleeName(e)] {
			return r.unwrap(e.Args[0])
		}
	case *ast.UnaryExpr:
		if e.Op == token.AND {
			return e.X
		}
	}
	return e
}

// isEndless reports whether a retry may be meant to read on: from a connection,
// or from another package's variable, such as os.Stdin, rand.Reader or http.NoBody.
func (r *retried) isEndless(reader ast.Expr) bool {
	if r.root(reader).Pkg() != r.pass.Pkg {
		return true
	}
	value := r.valueOf(reader)
	if v := r.root(value); v != nil {
		id, _ := value.(*ast.Ident)
		neverSet := id != nil && v.Kind() == types.LocalVar && types.IsInterface(v.Type()) && len(r.valuesOf(id)) == 0
		if v.Pkg() != r.pass.Pkg || neverSet {
			return true
		}
	}
	return r.Types[value].IsNil() || methodOf(r.TypeOf(value), "RemoteAddr") != nil
}

// usesOf returns where fn does anything to reader that may change it, in order.
func (r *retried) usesOf(reader ast.Expr) (uses []token.Pos) {
	ast.Inspect(r.fn.Body, func(n ast.Node) bool {
		if receiver, name := r.method(n); harmless.MatchString(name) && r.same(receiver, reader) {
			return false
		}
		if e, ok := n.(ast.Expr); ok && r.same(e, reader) {
			uses = append(uses, e.Pos())
		}
		return true
	})
	return uses
}

// refills reports whether n resets or replaces reader.
func (r *retried) refills(n ast.Node, reader ast.Expr) bool {
	for target := range assignments(n) {
		if r.within(reader, target) {
			return true
		}
	}
	receiver, name := r.method(n)
	return resetting.MatchString(name) && r.within(reader, receiver)
}
