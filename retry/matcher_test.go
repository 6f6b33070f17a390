package retry_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

type coder interface {
	error
	Code() int
}

func TestMatchers(t *testing.T) {
	two := errors.Join(&codeError{400}, wrap(&codeError{503}))
	always := func(error) bool { return true }
	for name, tc := range map[string]struct {
		matcher retry.Matcher
		yes, no []error
	}{
		"Is":               {retry.Is(errA, errB), []error{errA, wrap(errB), listError{errA}}, []error{errC, errors.New("a")}},
		"Is of nil":        {retry.Is(nil), nil, []error{errA}},
		"As":               {retry.As[*codeError](), []error{two, listError{two}}, []error{errA}},
		"As an interface":  {retry.As[coder](), []error{two}, []error{errA}},
		"As of T":          {retry.As[throttled](), []error{throttled(1), new(throttled), listError{new(throttled)}}, []error{(*throttled)(nil)}},
		"As of *T":         {retry.As[*throttled](), []error{throttled(1), new(throttled), listError{throttled(1)}}, []error{errA}},
		"Code of T":        {retry.Code(throttled.RetryAfter, 2), []error{new(throttled(2))}, []error{new(throttled(1))}},
		"CodeRange of *T":  {retry.CodeRange((*throttled).RetryAfter, 2, 3), []error{throttled(2)}, []error{throttled(1)}},
		"Where":            {retry.Where(func(e coder) bool { return e.Code() == 503 }), []error{two, listError{&codeError{503}}}, []error{&codeError{400}}},
		"Where any error":  {retry.Where(always), []error{errA}, nil},
		"Code":             {retry.Code((*codeError).Code, 502, 503), []error{two}, []error{&codeError{500}, errA}},
		"Code of none":     {retry.Code((*codeError).Code), nil, []error{two}},
		"CodeRange":        {retry.CodeRange(coder.Code, 500, 503), []error{two, &codeError{500}}, []error{&codeError{499}, &codeError{504}}},
		"CodeRange, empty": {retry.CodeRange(coder.Code, 503, 400), nil, []error{two}},
		"Any of none":      {retry.Any(), nil, []error{errA}},
		"Any":              {retry.Any(always), []error{errA}, nil},
		"All of none":      {retry.All(), []error{errA}, nil},
		"Not":              {retry.Not(retry.Is(errA)), []error{errB}, []error{wrap(errA)}},
		"GaveUp":           {retry.GaveUp, []error{wrap(&retry.Error{})}, []error{retry.ErrMaxAttempts}},
	} {
		for _, err := range tc.yes {
			testutil.Judges(t, name, tc.matcher, err, true)
		}
		for _, err := range append(tc.no, nil) {
			testutil.Judges(t, name, tc.matcher, err, false)
		}
	}
}

func TestMatchersCopyTheirArguments(t *testing.T) {
	targets, codes, parts := []error{errA}, []int{1}, []retry.Matcher{retry.Is(errA)}
	m := retry.All(retry.Is(targets...), retry.Code(coder.Code, codes...), retry.Any(parts...), retry.All(parts...))
	targets[0], codes[0], parts[0] = errB, 2, retry.Any()
	testutil.Judges(t, "the matcher", m, errors.Join(errA, &codeError{1}), true)
}

func TestANilFunctionPanicsWhereItIsPassedIn(t *testing.T) {
	for name, build := range map[string]func(){
		"Where":     func() { retry.Where[coder](nil) },
		"Code":      func() { retry.Code[coder](nil, 1) },
		"CodeRange": func() { retry.CodeRange[coder](nil, 1, 2) },
		"Any":       func() { retry.Any(retry.GaveUp, nil) },
		"All":       func() { retry.All(nil) },
		"Not":       func() { retry.Not(nil) },
		"Until":     func() { _, _ = retry.Until(t.Context(), retry.Policy{}, nil, testutil.Fails().Value) },
	} {
		if got := fmt.Sprint(panicOf(build)); !strings.HasPrefix(got, "retry: "+name+": nil") {
			t.Errorf("%s: panic is %q", name, got)
		}
	}
}

func TestMatchersObeyBooleanAlgebra(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 5000 {
		choices := make([]byte, 64)
		for i := range choices {
			choices[i] = byte(r.Uint32())
		}
		checkAlgebra(t, choices)
	}
}

func FuzzMatcherAlgebra(f *testing.F) {
	f.Add([]byte{})
	f.Add([]byte{3, 1, 1, 2, 1, 2, 6, 2, 1, 3, 2, 5, 0, 1, 4, 1, 2})
	f.Add([]byte("\x04\x03\x00\x01\x02\x01\x03\x05\x05\x04\x01\x02\x06\x00\x02"))
	f.Fuzz(checkAlgebra)
}

func checkAlgebra(t *testing.T, choices []byte) {
	g := grower{choices: choices}
	err := g.tree(4)
	a, wantA := g.matcher(3)
	b, wantB := g.matcher(2)
	c, _ := g.matcher(2)
	not, and, or := retry.Not, retry.All, retry.Any
	if a(err) != wantA || b(err) != wantB {
		t.Fatalf("a matcher disagrees with the leaves of %q", err)
	}
	for law, sides := range map[string][2]retry.Matcher{
		"double negation": {not(not(a)), a},
		"De Morgan":       {not(or(a, b)), and(not(a), not(b))},
		"commutation":     {and(a, b), and(b, a)},
		"association":     {or(or(a, b), c), or(a, b, c)},
		"distribution":    {and(a, or(b, c)), or(and(a, b), and(a, c))},
		"absorption":      {or(a, and(a, b)), a},
		"complement":      {or(a, not(a)), and()},
		"identity":        {or(a, or()), and(a, and())},
	} {
		if sides[0](err) != sides[1](err) || sides[0](nil) || sides[1](nil) {
			t.Fatalf("%s fails on %q", law, err)
		}
	}
}

var sentinels = []error{errA, errB, errC}

// grower builds an error tree from a list of choices, and then matchers whose
// right answers it knows from the leaves that it placed.
type grower struct {
	choices []byte
	leaves  []error
	codes   []int
}

func (g *grower) choose(n int) int {
	if len(g.choices) == 0 {
		return 0
	}
	c := int(g.choices[0])
	g.choices = g.choices[1:]
	return c % n
}

func (g *grower) tree(depth int) error {
	switch g.choose(2 + min(depth, 1)*4) {
	case 0:
		g.leaves = append(g.leaves, sentinels[g.choose(3)])
		return g.leaves[len(g.leaves)-1]
	case 1:
		g.codes = append(g.codes, g.choose(4))
		return &codeError{g.codes[len(g.codes)-1]}
	case 2:
		return wrap(g.tree(depth - 1))
	case 3:
		return errors.Join(g.tree(depth-1), g.tree(depth-1))
	case 4:
		return &retry.Error{Last: g.tree(depth - 1), Reason: g.tree(depth - 1)}
	}
	return retry.Permanent(retry.After(sec, g.tree(depth-1)))
}

func (g *grower) matcher(depth int) (m retry.Matcher, want bool) {
	kind := g.choose(4 + min(depth, 1)*3)
	if kind < 4 {
		return g.leafMatcher(kind, g.choose(3))
	}
	a, wantA := g.matcher(depth - 1)
	if kind == 4 {
		return retry.Not(a), !wantA
	}
	b, wantB := g.matcher(depth - 1)
	if kind == 5 {
		return retry.Any(a, b), wantA || wantB
	}
	return retry.All(a, b), wantA && wantB
}

func (g *grower) leafMatcher(kind, n int) (m retry.Matcher, want bool) {
	switch kind {
	case 0:
		return retry.Is(sentinels[n]), slices.Contains(g.leaves, sentinels[n])
	case 1:
		return retry.As[coder](), len(g.codes) > 0
	case 2:
		return retry.Code(coder.Code, n), slices.Contains(g.codes, n)
	}
	return retry.CodeRange(coder.Code, n, n+1), slices.Contains(g.codes, n) || slices.Contains(g.codes, n+1)
}

func TestMatchersLookAtEachErrorAFewTimes(t *testing.T) {
	testutil.LooksAFewTimes(t, retry.Any(retry.Transient, retry.Is(errA), retry.As[coder](), retry.Code(coder.Code, 1)))
	testutil.LooksAFewTimes(t, func(err error) bool { return (&retry.Error{Last: err}).Timeout() })
}
