package retrytest_test

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
	"github.com/retrykit/retrykit/retry/retrytest"
)

// Tests on real databases are in dev/sqltest.

// A store is a database of one number, whose BEGINs follow a script.
type store struct {
	begin     *testutil.Script
	committed int
}

func (s *store) transact(ctx context.Context, body func(*int) error) error {
	if err := s.begin.Run(ctx); err != nil {
		return err
	}
	n := s.committed
	if err := body(&n); err != nil {
		return err
	}
	s.committed = n
	return nil
}

type transactor = retrysql.Transactor[*int]

func TestFaults(t *testing.T) {
	errFinal := errors.New("final")
	twice, lose := retrytest.Twice[*int], retrytest.LoseCommit[*int]
	for name, tc := range map[string]struct {
		wrap            func(transactor) transactor
		begins, bodies  []error
		want            error
		runs, committed int
	}{
		"twice":                      {twice, nil, nil, nil, 2, 1},
		"a first run that fails":     {twice, nil, []error{errFinal}, errFinal, 1, 0},
		"a second run that fails":    {twice, nil, []error{nil, errFinal}, errFinal, 2, 0},
		"a first BEGIN that fails":   {twice, []error{errFinal}, nil, errFinal, 0, 0},
		"a second BEGIN that fails":  {twice, []error{nil, errFinal}, nil, errFinal, 1, 0},
		"and is retried":             {twice, []error{nil, driver.ErrBadConn}, nil, nil, 3, 1},
		"a lost COMMIT":              {lose, nil, nil, retry.ErrOutcomeUnknown, 1, 1},
		"no COMMIT to lose":          {lose, nil, []error{errFinal}, errFinal, 1, 0},
		"twice, then lost":           {func(tx transactor) transactor { return lose(twice(tx)) }, nil, nil, retry.ErrOutcomeUnknown, 2, 1},
		"lost, inside twice":         {func(tx transactor) transactor { return twice(lose(tx)) }, nil, nil, retry.ErrOutcomeUnknown, 2, 1},
		"twice twice, a BEGIN fails": {func(tx transactor) transactor { return twice(twice(tx)) }, []error{nil, nil, errFinal}, nil, errFinal, 2, 0},
		"a Transactor that swallows": {func(tx transactor) transactor {
			return twice(func(ctx context.Context, body func(*int) error) error { _ = tx(ctx, body); return nil })
		}, nil, nil, retry.ErrOutcomeUnknown, 1, 0},
	} {
		s, body := &store{begin: testutil.Fails(tc.begins...)}, testutil.Fails(tc.bodies...)

		err := retrysql.Run(t.Context(), retry.Policy{}, tc.wrap(s.transact), func(ctx context.Context, n *int) error { *n++; return body.Run(ctx) })

		if tc.want == retry.ErrOutcomeUnknown {
			testutil.Matches(t, err, tc.want)
		} else {
			testutil.Equal(t, name, err, tc.want)
		}
		testutil.Equal(t, name+": runs and commits", []int{body.Calls(), s.committed}, []int{tc.runs, tc.committed})
	}
}

func ExampleTwice() {
	db := &store{begin: testutil.Fails()}
	emails := 0
	err := retrysql.Run(context.Background(), retry.Policy{}, retrytest.Twice(db.transact), func(_ context.Context, orders *int) error {
		*orders++
		emails++ // a rollback does not undo this
		return nil
	})
	fmt.Println(db.committed, "order,", emails, "emails,", err)
	// Output: 1 order, 2 emails, <nil>
}

func ExampleLoseCommit() {
	db := &store{begin: testutil.Fails()}
	err := retrysql.Run(context.Background(), retry.Policy{}, retrytest.LoseCommit(db.transact), func(_ context.Context, orders *int) error {
		*orders++
		return nil
	})
	fmt.Println(db.committed, "order, outcome unknown:", errors.Is(err, retry.ErrOutcomeUnknown))
	// Output: 1 order, outcome unknown: true
}
