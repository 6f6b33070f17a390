package retry

// history keeps the latest failures of a call, in flat memory.
type history struct {
	ring [9]error
	next int // the slot to fill, which holds the oldest failure or nil
}

func (h *history) add(err error) {
	h.ring[h.next] = err
	h.next++
	if h.next == len(h.ring) {
		h.next = 0
	}
}

// newest returns nil if there is none. h may be nil.
func (h *history) newest() error {
	if h == nil {
		return nil
	}
	return h.ring[(h.next+len(h.ring)-1)%len(h.ring)]
}

// list returns the failures, oldest first. h may be nil.
func (h *history) list() []error {
	if h == nil {
		return nil
	}
	var errs []error
	if h.ring[h.next] != nil {
		errs = append(errs, h.ring[h.next:]...)
	}
	return append(errs, h.ring[:h.next]...)
}
