package fixed

import (
	"context"

	"github.com/retrykit/retrykit/retry"
)

// connected takes the place of each of the five loops.
func connected(ctx context.Context, connect func(context.Context) error) error {
	return retry.Run(ctx, retry.Policy{Attempts: 3}, connect)
}
