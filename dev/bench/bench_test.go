package main

import "testing"

// An entry panics on a wrong result, so this keeps the comparisons honest
// between runs of the benchmarks. It times nothing.
func TestEveryEntryDoesItsWork(t *testing.T) {
	for _, c := range contests(t.Context()) {
		for _, e := range c.entries() {
			t.Run(c.title+"/"+e.name, func(t *testing.T) {
				defer func() {
					if wrong := recover(); wrong != nil {
						t.Error(wrong)
					}
				}()
				e.call()
				e.call()
			})
		}
	}
}
