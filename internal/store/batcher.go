package store

import (
	"cmp"
	"context"
	"iter"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

const (
	// rowText bounds what a row adds to a statement besides its payload and history: its short columns, and its id beside each.
	rowText = 4 << 10
	// What may wait for one queue; more is refused at once.
	lineLength = 50_000
	lineBytes  = 128 << 20
	// lineWait bounds the wait of a caller that has no deadline of its own.
	lineWait = 5 * time.Second
	// worthACommit is how many items must be waiting for a flush to start beside another.
	worthACommit = 24
)

var errLineFull = task.Refuse(task.Overloaded, "too many writes are waiting for this queue; slow down and try again")

// Batcher is group commit. The first call for a key is flushed at once; the
// calls that arrive meanwhile share the next flush. A caller always
// waits for its flush, so there is no last one to make.
type Batcher[K comparable, I any] struct {
	Flush func(K, []I) error
	// Overlap is how many more flushes may run beside a key's first, to use the
	// time in which it waits for the disk. With none, calls are flushed in order.
	Overlap int
	// Gap, if set, is the least time from the start of a flush of these items to the next.
	Gap func([]I) time.Duration
	// Patience, if set, is how long a flush may take before the line goes on without it.
	Patience time.Duration

	mu    sync.Mutex
	lines map[K]*line[I]
}

type line[I any] struct {
	calls        []call[I]
	items, bytes int
	flushers     int
}

type call[I any] struct {
	ctx   context.Context
	items []I
	bytes int
	since time.Time
	done  chan error
}

// Do has items flushed, in order, and returns that flush's error. If ctx ends
// while they wait, they are never flushed.
func (b *Batcher[K, I]) Do(ctx context.Context, key K, items []I, bytes int) error {
	c := call[I]{ctx: ctx, items: items, bytes: bytes, since: time.Now(), done: make(chan error, 1)}
	b.mu.Lock()
	l := b.lines[key]
	if l == nil {
		if b.lines == nil {
			b.lines = map[K]*line[I]{}
		}
		l = &line[I]{}
		b.lines[key] = l
	} else if l.items+len(items) > lineLength || l.bytes+bytes > lineBytes {
		b.mu.Unlock()
		return errLineFull
	}
	l.calls, l.items, l.bytes = append(l.calls, c), l.items+len(items), l.bytes+bytes
	if l.flushers == 0 || l.flushers <= b.Overlap && l.items >= worthACommit {
		l.flushers++
		go b.serve(key, l)
	}
	b.mu.Unlock()
	return <-c.done
}

func (b *Batcher[K, I]) serve(key K, l *line[I]) {
	for err := error(nil); ; {
		calls, items := b.take(key, l, err)
		if len(calls) == 0 {
			return
		}
		began := time.Now()
		var relief *time.Timer
		if b.Patience > 0 {
			relief = time.AfterFunc(b.Patience, func() { b.serve(key, l) })
		}
		err = b.Flush(key, items)
		for _, c := range calls {
			c.done <- err
		}
		if relief != nil && !relief.Stop() {
			return // another flusher has taken this one's place
		}
		if b.Gap != nil {
			time.Sleep(b.Gap(items) - time.Since(began))
		}
	}
}

// take removes the next batch from l, or retires the flusher. Calls that
// have waited too long are refused, for the reason that the last flush failed, if it did.
func (b *Batcher[K, I]) take(key K, l *line[I], last error) (calls []call[I], items []I) {
	b.mu.Lock()
	defer b.mu.Unlock()
	needed := l.flushers == 1 || l.items >= worthACommit
	for bytes := 0; needed && len(l.calls) > 0; {
		c := l.calls[0]
		if len(calls) > 0 && (len(items)+len(c.items) > sqldb.StatementRows || bytes+c.bytes > sqldb.StatementBytes) {
			break
		}
		l.calls[0], l.calls, l.items, l.bytes = call[I]{}, l.calls[1:], l.items-len(c.items), l.bytes-c.bytes
		switch {
		case c.ctx.Err() != nil:
			c.done <- c.ctx.Err()
		case time.Since(c.since) > lineWait:
			c.done <- cmp.Or(last, errLineFull)
		default:
			calls, items, bytes = append(calls, c), append(items, c.items...), bytes+c.bytes
		}
	}
	if len(calls) == 0 {
		l.flushers--
		if l.flushers == 0 {
			delete(b.lines, key)
		}
	}
	return calls, items
}

// statements splits rows into runs that each fit one statement of at most maxText bytes. Escaping can double a row's size.
func statements[T any](rows []T, most, maxText int, size func(T) int) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		for len(rows) > 0 {
			n, bytes := 1, size(rows[0])
			for ; n < min(len(rows), most); n++ {
				bytes += size(rows[n])
				if bytes > sqldb.StatementBytes || 2*bytes+(n+1)*rowText > maxText {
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
