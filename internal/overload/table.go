package overload

import (
	"maps"
	"strings"
	"sync"
	"sync/atomic"
)

// A Key names a host, as a URL does.
type Key struct{ Scheme, Host string }

var defaultPorts = map[string]string{"http": ":80", "https": ":443"}

// canonical returns the one spelling of a host that has several. A table works that out
// only once it has an entry, so that it costs a healthy client nothing.
func (k Key) canonical() Key {
	return Key{k.Scheme, strings.TrimSuffix(strings.ToLower(k.Host), defaultPorts[k.Scheme])}
}

// mostHosts bounds the memory of a [Table].
const mostHosts = 1024

// A Table holds a V for each host that has been in trouble. The zero value is empty,
// and costs nothing until the first entry. Copies that are made after that share it.
type Table[V any] struct {
	shared atomic.Value // a *table[V]; an atomic.Pointer would keep a Transport from being copied
}

type table[V any] struct {
	ticks   atomic.Uint64
	watched atomic.Int64 // how many entries are
	mu      sync.Mutex
	entries map[Key]*entry[V]
	evicted uint
}

type entry[V any] struct {
	value    V
	troubled Tick // the latest Add
	watched  bool // UpdateWatched is to find it
}

// A Tick orders the events of one table, without reading a clock.
type Tick uint64

func (t *Table[V]) load() *table[V] {
	shared, _ := t.shared.Load().(*table[V])
	return shared
}

// IsCalm reports whether no entry is watched. It takes no lock, so that calls which succeed do not contend.
func (t *Table[V]) IsCalm() bool {
	shared, used := t.shared.Load().(*table[V])
	return !used || shared.watched.Load() == 0
}

// Advance returns a tick that is after all that has happened.
func (t *Table[V]) Advance() Tick {
	if shared := t.load(); shared != nil {
		return Tick(shared.ticks.Add(1))
	}
	return 0
}

// Now returns a tick that is at or after all that has happened, and before all that will.
func (t *Table[V]) Now() Tick {
	if shared, used := t.shared.Load().(*table[V]); used {
		return Tick(shared.ticks.Load())
	}
	return 0
}

// Update calls change, under the table's lock, if the host has an entry.
func (t *Table[V]) Update(key Key, change func(v *V, now Tick)) {
	shared := t.load()
	if shared == nil {
		return
	}
	key = key.canonical()
	shared.mu.Lock()
	defer shared.mu.Unlock()
	if e := shared.entries[key]; e != nil {
		change(&e.value, Tick(shared.ticks.Add(1)))
	}
}

// UpdateWatched is Update for an entry that is watched, as it is from an Add until change returns false.
func (t *Table[V]) UpdateWatched(key Key, change func(v *V, now Tick) (watchOn bool)) {
	if t.IsCalm() {
		return
	}
	shared := t.load()
	key = key.canonical()
	shared.mu.Lock()
	defer shared.mu.Unlock()
	if e := shared.entries[key]; e != nil && e.watched {
		shared.watch(e, change(&e.value, Tick(shared.ticks.Add(1))))
	}
}

func (t *table[V]) watch(e *entry[V], watched bool) {
	if watched && !e.watched {
		t.watched.Add(1)
	} else if !watched && e.watched {
		t.watched.Add(-1)
	}
	e.watched = watched
}

// Add is Update that first gives the host an entry, if it has none.
func (t *Table[V]) Add(key Key, change func(v *V, now Tick)) {
	if t.load() == nil {
		t.shared.CompareAndSwap(nil, &table[V]{entries: map[Key]*entry[V]{}})
	}
	shared := t.load()
	key = key.canonical()
	shared.mu.Lock()
	defer shared.mu.Unlock()
	e := shared.entries[key]
	if e == nil {
		if len(shared.entries) == mostHosts {
			shared.evict()
		}
		e = new(entry[V])
		shared.entries[Key{strings.Clone(key.Scheme), strings.Clone(key.Host)}] = e // they may be parts of a long URL
	}
	e.troubled = Tick(shared.ticks.Add(1))
	shared.watch(e, true)
	change(&e.value, e.troubled)
}

// evict drops, of a few entries at random, the one whose trouble is oldest.
func (t *table[V]) evict() {
	const sample = 8
	var oldest Key
	seen := 0
	for key, e := range t.entries {
		if seen == 0 || e.troubled < t.entries[oldest].troubled {
			oldest = key
		}
		seen++
		if seen == sample {
			break
		}
	}
	t.watch(t.entries[oldest], false)
	delete(t.entries, oldest)

	// A map whose keys keep changing grows, even though their number does not.
	t.evicted++
	if t.evicted%mostHosts == 0 {
		t.entries = maps.Collect(maps.All(t.entries))
	}
}
