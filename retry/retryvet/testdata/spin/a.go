package spin

import (
	"context"
	"log"
	"time"
)

var (
	try   func() error
	fetch func(context.Context) (int, error)
	ready func() bool
)

func breaksTheSelect(ctx context.Context) {
	for !ready() {
		select {
		case <-ctx.Done(): // want "goes round again after its context has ended"
			log.Print("stopping")
			break
		case <-time.After(time.Second):
		}
	}
}

func neverLooks(ctx context.Context) int {
	for { // want "goes round again after its context has ended"
		n, err := fetch(ctx)
		if err == nil {
			return n
		}
		<-time.After(time.Second)
	}
}

func breaksTheLoop(ctx context.Context) {
waiting:
	for !ready() {
		select {
		case <-ctx.Done():
			break waiting
		case <-time.After(time.Second):
		}
	}
}

func looksAtTheTop(ctx context.Context) {
	for ctx.Err() == nil && !ready() {
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

func failsNextTime(ctx context.Context) error {
	for {
		if n, err := fetch(ctx); err != nil || n > 0 {
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

func drawsOnceMore(ctx context.Context, ticks <-chan time.Time) {
	done := false
	for {
		select {
		case <-ctx.Done():
			done = true
		case <-ticks:
			if _ = try(); done {
				return
			}
		}
	}
}

func skipsASend(ctx context.Context, in <-chan int, out chan<- int) {
	for try() == nil {
		select {
		case out <- <-in:
		case <-ctx.Done():
		}
	}
}

func logsBesideADefault(ctx context.Context) {
	for try() != nil {
		select {
		case <-ctx.Done(): // want "goes round again after its context has ended"
			log.Print("stopping")
		default:
		}
	}
}

func returnsBesideADefault(ctx context.Context) {
	for try() != nil {
		select {
		case <-ctx.Done():
			return
		default:
		}
	}
}
