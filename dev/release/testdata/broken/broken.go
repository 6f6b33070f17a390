// Package broken does not compile.
package broken

import "github.com/retrykit/retrykit/retry"

var _ = retry.Run(missing, retry.Policy{}, func() {})
