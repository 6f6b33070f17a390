package retrytest

import (
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"
)

// This file ends the wait for a run in which virtual time has stopped. Nothing outside a
// bubble may wake the goroutines in it, so they are left behind.

// A stall is why virtual time has stopped.
type stall uint8

const (
	noStall   stall = iota
	onLock          // every goroutine waits, and one of them for a mutex
	stillBusy       // a goroutine spins, or waits for something outside the bubble
)

const (
	watchEvery = 100 * time.Millisecond

	// How many looks in a row must find that nothing has happened.
	looksOnLock    = 5
	looksStillBusy = 100
)

// watch returns when done is closed, or when the run has stalled.
func (r *run) watch(done <-chan struct{}) {
	ticker := time.NewTicker(watchEvery)
	defer ticker.Stop()
	var seen, quiet, locked int
	for {
		select {
		case <-done:
			return
		case <-ticker.C:
		}
		r.mu.Lock()
		events := r.events
		bubble := r.bubble
		isTidy := r.isTidy
		r.mu.Unlock()
		if isTidy { // only goroutines that were left behind keep the bubble open
			return
		}
		quiet++
		if events != seen {
			seen = events
			quiet = 0
			locked = 0
			continue
		}
		found, where := inspectBubble(bubble)
		locked++
		if found != onLock {
			locked = 0
		}
		if locked == looksOnLock || quiet == looksStillBusy {
			r.abandon(found, where)
			return
		}
	}
}

func (r *run) abandon(why stall, where string) {
	r.update(func() {
		if !r.isOver {
			r.stall = why
			r.stalledAt = where
		}
		r.isOver = true
	})
}

// inspectBubble tells from the stacks of a bubble's goroutines why time stands still, and where.
func inspectBubble(bubble string) (found stall, where string) {
	stacks := make([]byte, 1<<20)
	for {
		n := runtime.Stack(stacks, true)
		if n < len(stacks) {
			stacks = stacks[:n]
			break
		}
		stacks = make([]byte, 4*len(stacks))
	}
	found = stillBusy
	for stack := range strings.SplitSeq(string(stacks), "\n\n") {
		header, _, _ := strings.Cut(stack, "\n")
		switch {
		case bubbleInHeader.FindString(header) != bubble, strings.Contains(header, "(durable)"):
		case strings.Contains(header, "Mutex."):
			found = onLock
			where = usersLine(stack)
		default:
			return stillBusy, usersLine(stack)
		}
	}
	return found, where
}

var (
	bubbleInHeader = regexp.MustCompile(`synctest bubble \d+`)

	// frame matches a function of a package outside the standard library, and its place.
	frame = regexp.MustCompile(`(?m)^(?:main|[\w-]+\.[\w.-]+/|[\w/-]+_test\.)\S*\n\t(\S+:\d+)`)
)

// usersLine returns the innermost line of a stack that is not the standard library's, for a message.
func usersLine(stack string) string {
	if found := frame.FindStringSubmatch(strings.ReplaceAll(stack, ", ", ",")); found != nil {
		return " (at " + filepath.Base(found[1]) + ")"
	}
	return ""
}

// stackHeader returns a line such as "goroutine 7 [running, synctest bubble 2]:".
func stackHeader() string {
	var stack [128]byte
	header, _, _ := strings.Cut(string(stack[:runtime.Stack(stack[:], false)]), "\n")
	return header
}

func goroutineID() string { return strings.Fields(stackHeader())[1] }
func bubbleName() string  { return bubbleInHeader.FindString(stackHeader()) }
