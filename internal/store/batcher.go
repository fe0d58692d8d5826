package store

import (
	"iter"
	"sync"

	"github.com/delayd/delayd/internal/task"
)

const (
	// A statement's size. Escaping can double the bytes, and MariaDB takes 16 MB.
	statementRows  = 1000
	statementBytes = 4 << 20
	// lineLength is how many items may wait for one queue. More are refused at once.
	lineLength = 50_000
)

// batcher is group commit. The first call for a key is flushed at once; the
// calls that arrive meanwhile share the next flush. Nothing waits on a timer,
// and a caller always waits for its flush, so there is no last one to make.
type batcher[K comparable, I any] struct {
	flush func(K, []I) error

	mu    sync.Mutex
	lines map[K]*line[I]
}

type line[I any] struct {
	calls []call[I]
	items int
}

type call[I any] struct {
	items []I
	done  chan error
}

// do has items flushed, in order, and returns that flush's error.
func (b *batcher[K, I]) do(key K, items []I) error {
	if len(items) == 0 {
		return b.flush(key, nil)
	}
	c := call[I]{items: items, done: make(chan error, 1)}
	b.mu.Lock()
	l := b.lines[key]
	if l == nil {
		if b.lines == nil {
			b.lines = map[K]*line[I]{}
		}
		l = &line[I]{}
		b.lines[key] = l
		go b.serve(key, l)
	} else if l.items+len(items) > lineLength {
		b.mu.Unlock()
		return task.Refuse(task.Overloaded, "over %d writes are waiting for this queue; slow down and try again", lineLength)
	}
	l.calls, l.items = append(l.calls, c), l.items+len(items)
	b.mu.Unlock()
	return <-c.done
}

func (b *batcher[K, I]) serve(key K, l *line[I]) {
	for {
		calls, items := b.take(key, l)
		if len(calls) == 0 {
			return
		}
		err := b.flush(key, items)
		for _, c := range calls {
			c.done <- err
		}
	}
}

// take removes the next batch from l, or closes l if it is empty.
func (b *batcher[K, I]) take(key K, l *line[I]) (calls []call[I], items []I) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, c := range l.calls {
		if len(calls) > 0 && len(items)+len(c.items) > statementRows {
			break
		}
		calls, items = append(calls, c), append(items, c.items...)
	}
	if len(calls) == 0 {
		delete(b.lines, key)
	}
	clear(l.calls[:len(calls)])
	l.calls, l.items = l.calls[len(calls):], l.items-len(items)
	return calls, items
}

// statements splits rows into runs that each fit one statement.
func statements[T any](rows []T, size func(T) int) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		for len(rows) > 0 {
			n, bytes := 1, size(rows[0])
			for ; n < min(len(rows), statementRows); n++ {
				if bytes += size(rows[n]); bytes > statementBytes {
					break
				}
			}
			if !yield(rows[:n]) {
				return
			}
			rows = rows[n:]
		}
	}
}
