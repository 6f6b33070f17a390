package retry

import (
	"context"

	"github.com/retrykit/retrykit/internal/step"
)

func init() { step.Lent = step.Loop[Policy, *Hedge]{Send: send, Adopt: adopt, Explain: explain} }

// send is the shape of call whose result outlives it: see step.Loop.
func send(ctx context.Context, p Policy, h *Hedge, s step.Sender) (kept step.Reply, gaveUp bool, err error) {
	c := call{hedge: h}
	defer c.discard() // if a matcher or a hook panics
	for more := c.begin(ctx, &p); more; more = c.again() {
		if c.attempt++; h != nil {
			run := func(scope context.Context, n int) (step.Reply, error) { return s.Send(scope.(*step.Scope), n) }
			c.reply, _ = runRace(ctx, &c, p.AttemptTimeout, run, func(loser step.Reply) { discard(ctx, loser) })
			continue
		}
		var scope *step.Scope
		if p.AttemptTimeout > 0 {
			scope = step.NewScope(ctx, p.AttemptTimeout)
		}
		c.reply, err = s.Send(scope, c.attempt)
		c.assess(&c.last, err, scope)
	}
	err = c.end()
	kept, c.reply = c.reply, nil
	return kept, c.last.reason != nil, err
}

func (c *call) discard() {
	reply := c.reply
	c.reply = nil
	discard(c.ctx, reply)
}

func discard(ctx context.Context, reply step.Reply) {
	if reply != nil {
		reply.Discard(ctx)
	}
}
