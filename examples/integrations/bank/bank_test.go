package main

import (
	"database/sql"
	"errors"
	"path/filepath"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrytest"
)

func testBank(t *testing.T) *bank {
	db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "db"))
	testutil.OK(t, err)
	t.Cleanup(func() { _ = db.Close() })
	b, err := newBank(t.Context(), db)
	testutil.OK(t, err)
	return b
}

func (b *bank) wantBalance(t *testing.T, id, want int) {
	got, err := b.load(t.Context(), id)
	testutil.OK(t, err)
	testutil.Equal(t, "balance", got.balance, want)
}

func TestATransferSurvivesARetry(t *testing.T) {
	b := testBank(t)
	b.tx = retrytest.Twice(b.tx)

	if left, err := b.transfer(t.Context(), 0, 1, 10); err != nil || left != 990 {
		t.Fatal(left, err)
	}
	b.wantBalance(t, 1, 1010)
}

func TestALostCommitIsNotRepeated(t *testing.T) {
	b := testBank(t)
	b.tx = retrytest.LoseCommit(b.tx)

	if _, err := b.transfer(t.Context(), 0, 1, 10); !errors.Is(err, retry.ErrOutcomeUnknown) {
		t.Fatal(err)
	}
	b.wantBalance(t, 1, 1010)
}
