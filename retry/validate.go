package retry

import (
	"fmt"
	"math"
	"reflect"
	"time"
)

// Validate returns nil for a usable policy. Otherwise its error matches
// [ErrInvalidPolicy] and names the field and the value. Every call validates
// its policy; use Validate to find a bad setting at start-up instead.
//
// Invalid are a negative count or duration, NaN or Inf, a non-zero Factor below
// 1, an unknown [Jitter], an empty [Schedule], a nil [BackoffFunc], and a nil
// pointer as the Backoff or the Limiter.
func (p Policy) Validate() error {
	if f := p.validate(); f != nil {
		return f.in(p.Name)
	}
	return nil
}

// validate returns the first thing that is wrong with p, or nil.
func (p *Policy) validate() *fieldError {
	switch {
	case p.Attempts < 0:
		return negative("Attempts", p.Attempts)
	case p.AttemptTimeout < 0:
		return negative("AttemptTimeout", p.AttemptTimeout)
	case p.MaxElapsed < 0:
		return negative("MaxElapsed", p.MaxElapsed)
	case p.MaxRetryAfter < 0:
		return negative("MaxRetryAfter", p.MaxRetryAfter)
	}
	if p.Budget != nil {
		if f := checkBudget(p.Budget); f != nil {
			return f
		}
	}
	if p.Limiter != nil && isNilPointer(p.Limiter) {
		return bad("Limiter", fmt.Sprintf("a nil %T", p.Limiter), "a limiter")
	}
	for i := range p.Rules {
		if f := checkRule(&p.Rules[i]); f != nil {
			f.field = fmt.Sprintf("Rules[%d].%s", i, f.field)
			return f
		}
	}
	if p.Backoff == nil {
		return nil
	}
	return checkBackoff(p.Backoff)
}

func checkBudget(b *Budget) *fieldError {
	switch {
	case !finite(b.Ratio):
		return bad("Budget.Ratio", b.Ratio, "finite")
	case !finite(b.PerSecond):
		return bad("Budget.PerSecond", b.PerSecond, "finite")
	case b.Burst < 0:
		return negative("Budget.Burst", b.Burst)
	}
	return nil
}

// validate returns the first thing that is wrong with h, which may be nil.
func (h *Hedge) validate() *fieldError {
	switch {
	case h == nil:
	case h.After < 0:
		return negative("Hedge.After", h.After)
	case h.Ratio < 0 || h.Ratio > 1 || math.IsNaN(h.Ratio):
		return bad("Hedge.Ratio", h.Ratio, "0 to 1")
	}
	return nil
}

func checkRule(rule *Rule) *fieldError {
	if rule.Attempts < 0 {
		return negative("Attempts", rule.Attempts)
	}
	return checkBackoff(rule.Backoff)
}

func checkBackoff(b Backoff) *fieldError {
	switch b := b.(type) {
	case Constant:
		if b < 0 {
			return negative("Backoff", time.Duration(b))
		}
	case Exponential:
		return checkExponential(b)
	case Schedule:
		return checkSchedule(b)
	case BackoffFunc:
		if b == nil {
			return bad("Backoff", "a nil BackoffFunc", "a function")
		}
	case *Constant:
		return checkPointer(b)
	case *Exponential:
		return checkPointer(b)
	case *Schedule:
		return checkPointer(b)
	case *BackoffFunc:
		return checkPointer(b)
	}
	return nil
}

func checkPointer[B Backoff](b *B) *fieldError {
	if b == nil {
		return bad("Backoff", fmt.Sprintf("a nil %T", b), "a backoff")
	}
	return checkBackoff(*b)
}

func checkExponential(e Exponential) *fieldError {
	switch {
	case e.Base < 0:
		return negative("Backoff.Base", e.Base)
	case e.Max < 0:
		return negative("Backoff.Max", e.Max)
	case !validFactor(e.Factor):
		return bad("Backoff.Factor", e.Factor, "0, or finite and at least 1")
	case !e.Jitter.valid():
		return bad("Backoff.Jitter", e.Jitter, "FullJitter, EqualJitter or NoJitter")
	}
	return nil
}

func validFactor(f float64) bool { return f == 0 || (f >= 1 && finite(f)) }
func (j Jitter) valid() bool     { return FullJitter <= j && j <= NoJitter }

func checkSchedule(s Schedule) *fieldError {
	if len(s) == 0 {
		return bad("Backoff", "an empty Schedule", "at least one wait")
	}
	for i, d := range s {
		if d < 0 {
			return negative(fmt.Sprintf("Backoff[%d]", i), d)
		}
	}
	return nil
}

func isNilPointer[T any](v T) bool {
	value := reflect.ValueOf(v)
	return value.Kind() == reflect.Pointer && value.IsNil()
}

func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// A fieldError is a field of a policy that holds a value it must not.
type fieldError struct{ field, value, want string }

func bad[V any](field string, value V, want string) *fieldError {
	return &fieldError{field, fmt.Sprint(value), want}
}

func negative[V ~int | ~int64](field string, value V) *fieldError {
	return bad(field, value, "0 or more")
}

func (f *fieldError) in(policy string) error {
	return fmt.Errorf("%s: %w: %s is %s, want %s", prefix(policy), ErrInvalidPolicy, f.field, f.value, f.want)
}
