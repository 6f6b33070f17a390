//go:build long

package recipes

// The claims of docs/migration.md about Kubernetes.

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	kubernetes "k8s.io/client-go/util/retry"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

var onConflict = retry.Policy{Attempts: 5, If: apierrors.IsConflict, Backoff: retry.Constant(10 * time.Millisecond)}

func TestKubernetes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conflict := apierrors.NewConflict(schema.GroupResource{}, "pod", errDown)
		for _, failure := range []error{conflict, errDown} {
			theirs, ours := testutil.Always(failure), testutil.Always(failure)
			theirErr := kubernetes.RetryOnConflict(kubernetes.DefaultRetry, calling(t.Context(), theirs))
			ourErr := retry.Run(t.Context(), onConflict, ours.Run)
			testutil.Equal(t, fmt.Sprint("attempts after ", failure), ours.Calls(), theirs.Calls())
			testutil.Equal(t, "the reason", apierrors.ReasonForError(ourErr), apierrors.ReasonForError(theirErr))
		}

		starts := func(b wait.Backoff) []time.Duration {
			fn := testutil.Always(conflict)
			_ = kubernetes.RetryOnConflict(b, calling(t.Context(), fn))
			return fn.Starts
		}
		testutil.Equal(t, "attempts under 6 Steps", len(starts(wait.Backoff{Steps: 6, Duration: time.Second, Factor: 2})), 6)
		testutil.Equal(t, "with a Cap", len(starts(wait.Backoff{Steps: 6, Duration: time.Second, Factor: 2, Cap: 5 * time.Second})), 3)
		for range 100 {
			if first := starts(wait.Backoff{Steps: 2, Duration: time.Second, Jitter: 1})[1]; first < time.Second {
				t.Errorf("its jitter has cut a second to %v", first)
			}
		}
	})
}
