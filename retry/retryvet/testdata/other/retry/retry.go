// Package retry is somebody else's.
package retry

import "context"

type Constant int

func Run(ctx context.Context, _ Constant, fn func(context.Context) error) error { return fn(ctx) }
