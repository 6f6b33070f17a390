package retryriver

import (
	"errors"
	"reflect"
	"sync/atomic"

	"github.com/retrykit/retrykit/internal/step"
	"github.com/retrykit/retrykit/retry"
)

// This file finds the error of a river.ResumableStep. River keeps that from the worker, which
// returns nil, and adds it only after the policy has judged the run. It has no function that
// gives the error, so we watch for the value that a step takes from its context.

// A runContext is the context of one call of fn.
type runContext struct {
	step.Notes
	steps atomic.Value // River's state of the resumable steps, once one has run
}

func (c *runContext) Value(key any) any {
	value := c.Notes.Value(key)
	if value != nil && key != nil && reflect.TypeOf(key).Name() == "ResumableContextKey" {
		c.steps.Store(value)
	}
	return value
}

var errStepsUnreadable = retry.Permanent(errors.New("retryriver: cannot tell whether a resumable step has failed " +
	"in this version of River: upgrade retryriver"))

// stepsError returns what River would put in the place of a nil from fn.
func (c *runContext) stepsError() error {
	steps := c.steps.Load()
	if steps == nil {
		return nil
	}
	fields := reflect.Indirect(reflect.ValueOf(steps))
	if fields.Kind() != reflect.Struct {
		return errStepsUnreadable
	}
	failed := fields.FieldByName("Err")
	resumed := fields.FieldByName("ResumeMatched")
	if failed.Kind() != reflect.Interface || resumed.Kind() != reflect.Bool {
		return errStepsUnreadable
	}
	if err, ok := failed.Interface().(error); ok {
		return err
	}
	if !resumed.Bool() {
		return errors.New("retryriver: the resumable step at which the job is to go on was not found")
	}
	return nil
}
