//go:build long

package interop

import (
	"errors"
	"io"
	"testing"
	"time"

	"github.com/hashicorp/go-multierror"
	kubernetes "k8s.io/apimachinery/pkg/util/errors"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func TestMarksAreFoundInOtherLibrariesLists(t *testing.T) {
	errOther := errors.New("other")
	p := retry.Policy{Attempts: 3, Backoff: retry.Constant(0)}
	for name, list := range map[string]func(error) error{
		"Aggregate":     func(err error) error { return kubernetes.NewAggregate([]error{errOther, err}) },
		"go-multierror": func(err error) error { return multierror.Append(errOther, err) },
	} {
		for member, want := range map[error]int{
			io.EOF: 3, retry.Permanent(io.EOF): 1, retry.After(time.Hour, io.EOF): 1,
			retry.ErrOutcomeUnknown: 1, retry.Idempotent(retry.ErrOutcomeUnknown): 3,
		} {
			fn := testutil.Always(list(member))
			testutil.Matches(t, retry.Run(t.Context(), p, fn.Run), errOther)
			testutil.Equal(t, "calls for "+member.Error()+" in "+name, fn.Calls(), want)
		}
	}
}
