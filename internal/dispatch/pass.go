package dispatch

import (
	"context"
	"slices"

	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
)

// pass is one read through a queue's due tasks. It reads new tasks and retries side by side,
// each in due order and three to one, so that no number of failing tasks can keep a new one waiting.
type pass struct {
	after  [2]task.Cursor // among the new tasks, and among the retries
	source source
	grace  bool // what has only just fallen due is left to the backend
	reads  int  // so that the shares hold even if each read is for one task
}

func newPass(from task.Cursor, source source, grace bool) *pass {
	return &pass{after: [2]task.Cursor{from, from}, source: source, grace: grace}
}

// rewind makes the pass read again from a cursor.
func (p *pass) rewind(to task.Cursor) {
	for i, after := range p.after {
		if to.Before(after) {
			p.after[i] = to
		}
	}
}

// willRead reports whether the pass has yet to come to a hint's task, whatever its state.
func (p *pass) willRead(h task.Hint) bool {
	return p.after[0].Before(h.Cursor()) && p.after[1].Before(h.Cursor())
}

// next returns up to n tasks, and moves on past them. Fewer than n is the end.
func (p *pass) next(ctx context.Context, x *index, until task.Millis, leaveParked bool, n int) ([]task.Hint, error) {
	kinds := [2][]task.State{{task.Scheduled}, {task.Retrying, task.Parked}}
	if leaveParked {
		kinds[1] = []task.State{task.Retrying}
	}
	var found [2][]task.Hint
	for i, states := range kinds {
		rows, err := x.due(ctx, store.DueRead{States: states, After: p.after[i], Until: until, Limit: n})
		if err != nil {
			return nil, err
		}
		found[i] = store.HintsOf(rows)
	}
	p.reads++
	share := (3*n + p.reads%4) / 4
	fresh := min(len(found[0]), max(share, n-len(found[1])))
	taken := [2][]task.Hint{found[0][:fresh], found[1][:min(len(found[1]), n-fresh)]}

	for i, hints := range taken {
		if len(hints) > 0 {
			p.after[i] = hints[len(hints)-1].Cursor()
		}
	}
	// A kind that has run out keeps up with the other, so that its empty stretch is not read again.
	for i := range found {
		if len(found[i]) == 0 && p.after[i].Before(p.after[1-i]) {
			p.after[i] = p.after[1-i]
		}
	}
	return slices.Concat(taken[0], taken[1]), nil
}
