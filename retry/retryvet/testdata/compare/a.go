package compare

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
)

var (
	try   func() error
	fetch func(context.Context) (int, error)
	ready func() bool
)

func compares(ctx context.Context, p retry.Policy) bool {
	_, err := retry.DoValue(ctx, p, fetch)
	if err == nil || errors.Is(err, io.EOF) {
		return true
	}
	if _, ok := err.(*retry.Error); ok {
		return true
	}
	if _, ok := err.(*fs.PathError); ok { // want "use errors.As"
		return true
	}
	switch err.(type) { // want "use errors.As"
	case *fs.PathError:
	}
	switch err { // want "use errors.Is"
	case nil, io.EOF:
	}
	return err != io.EOF || // want "giving up wraps the error, so this test of err then fails: use errors.Is"
		os.IsNotExist(err) // want "use errors.Is with fs.ErrNotExist"
}

func isRetried(ctx context.Context) bool {
	if _, err := retry.DoValue(ctx, retry.Policy{If: retry.Is(io.EOF)}, fetch); err == io.EOF { // want "use errors.Is"
		return true
	}
	return false
}

func isNotRetried(ctx context.Context) bool {
	_, err := retry.DoValue(ctx, retry.Policy{If: retry.Not(retry.Is(io.EOF))}, fetch)
	return err == io.EOF
}

func isPermanent(ctx context.Context) bool {
	err := retry.Run(ctx, retry.Policy{}, refuse)
	return err == fs.ErrPermission
}

func refuse(context.Context) error { return retry.Permanent(fs.ErrPermission) }

func isAnotherCalls(ctx context.Context) bool {
	_, err := retry.DoValue(ctx, retry.Policy{}, fetch)
	if err != nil {
		return false
	}
	err = try()
	return err == io.EOF
}

func isNoConflict(ctx context.Context, tx retrysql.Transactor[*sql.Tx], body func(context.Context, *sql.Tx) error) bool {
	err := retrysql.Run(ctx, retry.Policy{}, tx, body)
	return err == sql.ErrNoRows || err == context.DeadlineExceeded // want "use errors.Is"
}
