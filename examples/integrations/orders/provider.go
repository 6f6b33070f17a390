package main

import (
	"encoding/json"
	"net/http"
	"sync"
)

// A provider stands for a payment provider, which honours idempotency keys.
type provider struct {
	// trouble is called when a new key's charge has been made. It returns false to lose the reply.
	trouble func(charges int) (replies bool)

	mu      sync.Mutex
	running map[string]bool // by key; false once it is done
	charges []charge
}

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var c charge
	if err := json.NewDecoder(r.Body).Decode(&c); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	if declines(c) {
		http.Error(w, "declined", http.StatusPaymentRequired)
		return
	}
	key := r.Header.Get("Idempotency-Key")
	count, running := p.begin(key, c)
	if running {
		w.WriteHeader(http.StatusConflict)
	}
	if count == 0 {
		return
	}
	defer p.finish(key)
	if !p.trouble(count) {
		panic(http.ErrAbortHandler)
	}
}

func declines(c charge) bool { return c.Cents%7 == 0 }

// begin makes the charge of a new key, and returns its number. For any other it returns 0.
func (p *provider) begin(key string, c charge) (count int, running bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if running, known := p.running[key]; known {
		return 0, running
	}
	if p.running == nil {
		p.running = map[string]bool{}
	}
	p.running[key] = true
	p.charges = append(p.charges, c)
	return len(p.charges), false
}

func (p *provider) finish(key string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running[key] = false
}

func (p *provider) charged() []charge {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.charges
}
