package sleep

import (
	"context"
	"net"
	"net/http"
	"time"
)

var (
	try   func() error
	fetch func(context.Context) (int, error)
	ready func() bool
)

func retries(ctx context.Context) error {
	for n := 1; ; n++ {
		if err := try(); err == nil || n == 3 {
			return err
		}
		time.Sleep(time.Second) // want "waits in time.Sleep, which ctx cannot interrupt: retrykit's retry.Run"
	}
}

func polls(_ http.ResponseWriter, r *http.Request) {
	for !ready() {
		time.Sleep(time.Second) // want `r.Context\(\) cannot interrupt: retrykit's retry.Until`
	}
}

func hasNoContext() {
	for !ready() {
		time.Sleep(time.Second)
	}
}

func cannotBeEnded(parent context.Context) {
	ctx := context.WithoutCancel(parent)
	for n, _ := fetch(ctx); n == 0; n, _ = fetch(ctx) {
		time.Sleep(time.Second)
	}
}

func outlivesIt(ctx context.Context) {
	go func() {
		for !ready() {
			time.Sleep(time.Second)
		}
	}()
}

func yields(ctx context.Context) {
	for !ready() {
		time.Sleep(time.Microsecond)
	}
}

func pacesItems(ctx context.Context, items []func() error) {
	for _, item := range items {
		if item() == nil {
			return
		}
		time.Sleep(time.Second)
	}
}

func pacesPages(ctx context.Context, list func(int) ([]string, error)) (all []string, err error) {
	for page := 1; ; page++ {
		names, err := list(page)
		if err != nil || len(names) == 0 {
			return all, err
		}
		all = append(all, names...)
		time.Sleep(time.Second)
	}
}

func worksForEver(ctx context.Context) {
	for ctx.Err() == nil {
		_ = try()
		time.Sleep(time.Second)
	}
}

func serves(ctx context.Context, listener net.Listener, handle func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			time.Sleep(time.Second)
			continue
		}
		go handle(conn)
	}
}

func rest(seconds int) { time.Sleep(time.Duration(seconds) * time.Second) }

func sleepsInAHelper(ctx context.Context) {
	for !ready() {
		rest(1) // want "ctx cannot interrupt"
	}
}

func wait(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(time.Second):
		return true
	}
}

func waitsInAHelper(ctx context.Context) {
	for !ready() && wait(ctx) {
	}
}

func isGivenAnEndLater(limit time.Duration) {
	ctx := context.Background()
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	for n, _ := fetch(ctx); n == 0; n, _ = fetch(ctx) {
		time.Sleep(time.Second) // want "ctx cannot interrupt"
	}
}

func losesItsEndLater(ctx context.Context) {
	ctx = context.WithoutCancel(ctx)
	ctx = context.WithValue(ctx, "key", 1)
	for n, _ := fetch(ctx); n == 0; n, _ = fetch(ctx) {
		time.Sleep(time.Second)
	}
}
