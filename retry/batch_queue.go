package retry

// A queue holds the items of a batch that wait to be sent. It is a ring with room
// for them all, so that a round costs only as much as it sends.
type queue struct {
	ring         []queuedItem
	head, length int
}

type queuedItem struct {
	index   int
	earlier *history // made at its second failure
	inDoubt bool     // a send that was marked Idempotent may have been applied
}

// newQueue returns a queue of the indexes below n, in order.
func newQueue(n int) queue {
	ring := make([]queuedItem, n)
	for i := range ring {
		ring[i].index = i
	}
	return queue{ring: ring, length: n}
}

// at returns the place i from the front.
func (q *queue) at(i int) *queuedItem {
	i += q.head
	if i >= len(q.ring) {
		i -= len(q.ring)
	}
	return &q.ring[i]
}

func (q *queue) pop() queuedItem {
	item := q.ring[q.head]
	q.head++
	if q.head == len(q.ring) {
		q.head = 0
	}
	q.length--
	return item
}

func (q *queue) push(item queuedItem) {
	*q.at(q.length) = item
	q.length++
}

// remember adds an earlier failure, unless that is nil.
func (item *queuedItem) remember(failure error) {
	if failure == nil {
		return
	}
	if item.earlier == nil {
		item.earlier = new(history)
	}
	item.earlier.add(failure)
}
