package retry

import "github.com/retrykit/retrykit/internal/step"

// An outcome is an attempt's error, with what the loop has found out about it.
type outcome struct {
	err    error
	reason error // why the call gives up; assess sets it if the context has ended
	marks  marks

	final   bool // a success, or an error that is not retried
	earns   bool // final, and no sign of an outage
	notDone bool // no fault, only a value that Until does not want yet
	free    bool // its retry repeats no work, so it costs no budget
}

var success = outcome{final: true, earns: true}

// advanced notes that the attempt got further, and that its retry starts from there.
func (o *outcome) advanced() { o.marks.progress, o.free = true, true }

// assess sets o to what rows 1 to 4 make of an attempt's error. late says that
// the attempt ran into its AttemptTimeout. It changes nothing else, so several
// goroutines may assess at once.
func (c *call) assess(o *outcome, err error, late bool) {
	if err == nil {
		*o = success
		return
	}
	*o = outcome{}
	veto, unsafe := err.(*step.Veto)
	if unsafe {
		err = veto.Err
	}
	found := readMarks(err)
	if o.marks, o.err = found, found.useUp(err); late {
		o.err = &lateError{o.err}
	}
	if found.final() {
		o.final, o.earns = true, !o.marks.unknown
		return
	}
	switch ended := c.deadline.Err(c.ctx); {
	case ended != nil && unsafe:
		o.final = true
	case ended != nil:
		o.reason = ended
	case !c.policy.If.accepts(o.err):
		o.final, o.earns = true, true
	case unsafe:
		o.final, o.err = true, explain(veto.Why, o.err)
	}
}
