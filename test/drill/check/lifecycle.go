package check

import (
	"fmt"
	"math"
	"strings"

	"github.com/anishathalye/porcupine"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/test/drill/history"
)

// phase is a task in the model. Its zero value is no task.
type phase struct {
	state    task.State
	attempts int
	marker   bool
}

// sighting is an operation that changes nothing: a callback, or the last read of the store.
type sighting struct {
	state    task.State
	attempts int
}

// lifecycle: some order of the task's calls and callbacks, each taking effect
// between its start and its end, explains every reply.
func (c *checker) lifecycle(t *history.Task) error {
	var ops []porcupine.Operation
	mostAttempts := 0
	add := func(input any, from, to history.Time, attempts int) {
		ops = append(ops, porcupine.Operation{Input: input, Call: int64(from), Return: int64(to)})
		mostAttempts = max(mostAttempts, attempts)
	}
	open := map[history.Op]bool{}
	for _, call := range t.Calls {
		switch call.Reply {
		case history.Unexpected:
			return fmt.Errorf("its %s failed: %s", call.Op, call.Error)
		case history.RolledBack:
		case history.Committed:
			add(call, call.Sent, c.End-1, 0) // the drain waits for the outbox
		case history.NoReply:
			// Only a replay does more the second time, so the first of the others stands for all.
			if !open[call.Op] || call.Op == history.Replay {
				add(call, call.Sent, math.MaxInt64, 0)
			}
			open[call.Op] = true
		default:
			add(call, call.Sent, call.Returned, call.Row.Attempts)
		}
	}
	for _, cb := range t.Callbacks {
		add(sighting{task.Running, cb.Attempt}, c.Start, cb.At, cb.Attempt)
	}
	var final sighting
	if t.Final != nil {
		final = sighting{t.Final.State, t.Final.Attempts}
	}
	add(final, c.End, c.End, final.attempts)

	model := porcupine.NondeterministicModel{
		Init:  func() []any { return []any{phase{}} },
		Equal: func(a, b any) bool { return a == b },
		Step: func(state, input, _ any) (next []any) {
			for _, p := range state.(phase).drift(mostAttempts) {
				for _, after := range p.step(input) {
					next = append(next, after)
				}
			}
			return next
		},
	}
	if !porcupine.CheckOperations(model.ToModel(), ops) {
		return fmt.Errorf("no order explains: %s", story(t, final))
	}
	return nil
}

// drift returns what a task can become with no call: it is claimed, and its attempts end.
func (p phase) drift(mostAttempts int) []phase {
	all := []phase{p}
	if p.state == 0 || p.state.Finished() {
		return all
	}
	ends := []task.State{task.Retrying, task.Succeeded, task.Dead}
	for n := p.attempts; n <= mostAttempts; n++ {
		if n > p.attempts {
			all = append(all, phase{state: task.Running, attempts: n})
		} else if p.state != task.Running {
			continue
		}
		for _, end := range ends {
			all = append(all, phase{state: end, attempts: n})
		}
	}
	return all
}

// step returns what the task can be after an operation; nothing, if the reply does not fit.
func (p phase) step(input any) []phase {
	call, isCall := input.(history.Call)
	if !isCall {
		return only(p, input == sighting{p.state, p.attempts})
	}
	after, reply := p.apply(call.Op)
	switch {
	case call.Reply == history.NoReply:
		return []phase{p, after}
	case call.Reply == history.Committed:
		return []phase{after}
	case call.Reply != history.OK || reply != history.OK:
		return only(p, call.Reply == reply)
	}
	shown := phase{call.Row.State, call.Row.Attempts, after.marker}
	if call.Op == history.Schedule {
		// A node that lost the reply to its insert reads the task back, as it is by then.
		created := p.state == 0
		return only(after, call.Created == created && (created || shown == after))
	}
	return only(after, shown == after && (call.Op != history.Cancel || call.Outcome == after.outcome()))
}

func only(p phase, fits bool) []phase {
	if !fits {
		return nil
	}
	return []phase{p}
}

// apply is the lifecycle's table.
func (p phase) apply(op history.Op) (phase, history.Reply) {
	switch {
	case op == history.Schedule && p.state == 0:
		p.state = task.Scheduled
	case op == history.Schedule:
	case op == history.Cancel && p.state == task.Succeeded:
	case op == history.Cancel:
		p.state, p.marker = task.Cancelled, p.marker || p.state == 0
	case p.state == 0:
		return p, history.NotFound
	case op == history.Reschedule && (p.state == task.Scheduled || p.state == task.Retrying):
	case op == history.Replay && p.state == task.Dead:
		p.state = task.Retrying
	default:
		return p, history.WrongState
	}
	return p, history.OK
}

func (p phase) outcome() task.Outcome {
	switch {
	case p.state == task.Succeeded:
		return task.Delivered
	case p.marker:
		return task.NotScheduled
	case p.attempts == 0:
		return task.Prevented
	default:
		return task.MaybeDelivered
	}
}

func story(t *history.Task, final sighting) string {
	var parts []string
	for _, c := range t.Calls {
		switch {
		case c.Outcome != 0:
			parts = append(parts, fmt.Sprintf("%s: %s", c.Op, c.Outcome))
		case c.Reply == history.OK:
			parts = append(parts, fmt.Sprintf("%s: %s", c.Op, c.Row.State))
		default:
			parts = append(parts, fmt.Sprintf("%s: %s", c.Op, c.Reply))
		}
	}
	return fmt.Sprintf("%s; callbacks: %d; at the end %s, attempts: %d", strings.Join(parts, "; "), len(t.Callbacks), final.state, final.attempts)
}
