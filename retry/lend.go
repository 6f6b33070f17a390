package retry

import (
	"context"

	"github.com/retrykit/retrykit/internal/step"
)

func init() { step.Lent = step.Loop[Policy]{Send: send, Adopt: adopt, Explain: explain} }

// send is the shape of call whose result outlives it: see step.Loop.
func send(ctx context.Context, p Policy, s step.Sender) (kept step.Reply, gaveUp bool, err error) {
	var c call
	defer c.discard() // if a matcher or a hook panics
	for more := c.begin(ctx, &p); more; more = c.again() {
		var scope *step.Scope
		if c.attempt++; p.AttemptTimeout > 0 {
			scope = step.NewScope(ctx, p.AttemptTimeout)
		}
		c.reply, err = s.Send(scope, c.attempt)
		c.assess(&c.last, err, scope.Expired())
	}
	err = c.end()
	kept, c.reply = c.reply, nil
	return kept, c.last.reason != nil, err
}

func (c *call) discard() {
	if reply := c.reply; reply != nil {
		c.reply = nil
		reply.Discard(c.ctx)
	}
}
