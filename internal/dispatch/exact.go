package dispatch

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/delayd/delayd/internal/backend"
	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/store/catalog"
	"github.com/delayd/delayd/internal/task"
)

// exactLead is how far ahead an exact queue's tasks are claimed: enough for a commit.
const exactLead = 20 * time.Millisecond

func leadOf(q *queue.Queue) time.Duration {
	if q.Exact {
		return exactLead
	}
	return 0
}

// Leads shows a backend the tasks of exact queues as due exactLead sooner than
// they are, so that it wakes them in time. No backend need know of it. A hint from
// before a queue became exact, or stopped being so, is only mistimed. The zero value knows no queue.
type Leads struct {
	exact atomic.Pointer[map[task.QueueNum]bool]
}

func (l *Leads) set(queues []catalog.Entry) {
	exact := map[task.QueueNum]bool{}
	for _, q := range queues {
		if q.Exact {
			exact[q.Num] = true
		}
	}
	l.exact.Store(&exact)
}

func (l *Leads) of(queue task.QueueNum) time.Duration {
	if exact := l.exact.Load(); exact != nil && (*exact)[queue] {
		return exactLead
	}
	return 0
}

// shift moves the hints of exact queues later, or with a sign of -1 sooner, in a copy.
func (l *Leads) shift(hints []task.Hint, sign int) []task.Hint {
	if !slices.ContainsFunc(hints, func(h task.Hint) bool { return l.of(h.Queue) > 0 }) {
		return hints
	}
	hints = slices.Clone(hints)
	for i, h := range hints {
		if h.ID != "" { // a backlog hint does no harm by starting sooner
			hints[i].At = h.At.Add(time.Duration(sign) * l.of(h.Queue))
		}
	}
	return hints
}

// Source returns what a backend is to read in place of source.
func (l *Leads) Source(source backend.DueSource) backend.DueSource { return leadSource{source, l} }

// Backend returns what the engine is to use in place of a backend that reads Source.
func (l *Leads) Backend(b backend.Backend) backend.Backend { return leadBackend{b, l} }

type leadSource struct {
	backend.DueSource
	leads *Leads
}

func (s leadSource) Waiting(ctx context.Context, queue task.QueueNum, after task.Cursor, until task.Millis, limit int) ([]task.Hint, error) {
	lead := s.leads.of(queue)
	after.At, until = after.At.Add(lead), max(until, until.Add(lead)) // Forever would overflow
	hints, err := s.DueSource.Waiting(ctx, queue, after, until, limit)
	for i := range hints {
		hints[i].At = hints[i].At.Add(-lead)
	}
	return hints, err
}

type leadBackend struct {
	backend.Backend
	leads *Leads
}

func (b leadBackend) Arm(hints []task.Hint)    { b.Backend.Arm(b.leads.shift(hints, -1)) }
func (b leadBackend) Disarm(hints []task.Hint) { b.Backend.Disarm(b.leads.shift(hints, -1)) }

func (b leadBackend) Run(ctx context.Context, wake func([]task.Hint)) {
	b.Backend.Run(ctx, func(hints []task.Hint) { wake(b.leads.shift(hints, 1)) })
}
