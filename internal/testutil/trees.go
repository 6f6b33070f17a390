package testutil

import (
	"errors"
	"net"
	"net/url"
	"testing"

	"github.com/retrykit/retrykit/retry"
)

// A countedLeaf counts how often it is looked at.
type countedLeaf struct{ looks *int }

func (e *countedLeaf) Error() string { *e.looks++; return "leaf" }
func (e *countedLeaf) Timeout() bool { *e.looks++; return false }
func (e *countedLeaf) Is(error) bool { *e.looks++; return false }

type quietWrapper struct{ error }

func (e quietWrapper) Unwrap() error { return e.error }

// Trees holds, by name, ways to build a tree of n errors from leaves.
var Trees = map[string]func(n int, leaf func() error) error{
	"wide": func(n int, leaf func() error) error {
		leaves := make([]error, n)
		for i := range leaves {
			leaves[i] = leaf()
		}
		return errors.Join(leaves...)
	},
	"joined in a loop": nest(func(inner error, leaf func() error) error { return errors.Join(inner, leaf()) }),
	"wrapped":          nest(func(inner error, _ func() error) error { return quietWrapper{inner} }),
	"nested give-ups":  nest(func(inner error, leaf func() error) error { return &retry.Error{Last: inner, Reason: leaf()} }),
	"nested clients": nest(func(inner error, leaf func() error) error {
		return &url.Error{Err: &net.OpError{Op: "dial", Err: &retry.Error{Last: inner, Reason: leaf()}}}
	}),
}

func nest(level func(inner error, leaf func() error) error) func(int, func() error) error {
	return func(n int, leaf func() error) error {
		err := leaf()
		for range n {
			err = level(err, leaf)
		}
		return err
	}
}

// LooksAFewTimes fails the test unless m refuses every one of Trees, and looks at
// each leaf a number of times that does not grow with the tree.
func LooksAFewTimes(t testing.TB, m retry.Matcher) {
	t.Helper()
	for name, build := range Trees {
		perLeaf := func(n int) int {
			var looks, leaves int
			Equal(t, name+" matches", m(build(n, func() error { leaves++; return &countedLeaf{&looks} })), false)
			return looks / leaves
		}
		few := perLeaf(2)
		for _, n := range []int{16, 2000} { // work that doubles would never get through the second
			if many := perLeaf(n); many > few {
				t.Fatalf("%s: %d looks at each leaf of %d, and %d at each of 2", name, many, n, few)
			}
		}
	}
}
