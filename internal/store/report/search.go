package report

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// Place is where a list that may cross queues has got to. At is 0 in id order.
type Place struct {
	At        task.Millis
	Queue, ID string
}

func (p Place) compare(other Place) int {
	return cmp.Or(cmp.Compare(p.At, other.At), strings.Compare(p.Queue, other.Queue), strings.Compare(p.ID, other.ID))
}

// holds reports whether a task that has been read again has not moved from its place, or been deleted.
func (p Place) holds(t *task.Task) bool {
	return t != nil && (p.At == 0 || int64(p.At) == store.WakeAt(t))
}

// Found is a task's summary, and its place in a list.
type Found struct {
	Place
	Task *task.Task
}

// SearchByID does a bounded amount of work towards a list by queue name and id. It returns
// up to limit tasks that meet a filter, and the place to go on after: the zero one at the end.
func (s Reader) SearchByID(ctx context.Context, queues []*queue.Queue, filter task.Filter, after Place, limit int) (found []Found, next Place, err error) {
	at := slices.IndexFunc(queues, func(q *queue.Queue) bool { return q.Name >= after.Queue })
	if at < 0 {
		return nil, Place{}, nil
	}
	q := queues[at]
	if q.Name != after.Queue {
		after.ID = ""
	}
	ids, last, err := s.Match(ctx, q.Num, filter, after.ID, limit)
	if err == nil && len(ids) < limit && last != "" {
		// The wake index is the quicker way to a few tasks, and to any whose state and id tell all.
		indexed := len(filter.States) > 0 && !filter.NeedsScan()
		if !indexed {
			indexed, err = s.fewIn(ctx, q.Num, filter.States)
		}
		if indexed {
			ids, last, err = s.gather(ctx, q.Num, filter, after.ID, limit)
		}
	}
	if err != nil {
		return nil, Place{}, err
	}
	tasks, err := s.Read(ctx, q.Num, ids, store.AsSummary)
	for _, id := range ids {
		if tasks[id] != nil {
			found = append(found, Found{Place{Queue: q.Name, ID: id}, tasks[id]})
		}
	}
	if last != "" {
		next = Place{Queue: q.Name, ID: last}
	} else if at+1 < len(queues) {
		next = Place{Queue: queues[at+1].Name}
	}
	return found, next, err
}

// SearchByTime is SearchByID for unfinished tasks, in the order of their next attempts.
func (s Reader) SearchByTime(ctx context.Context, queues []*queue.Queue, filter task.Filter, after Place, limit int) (found []Found, next Place, err error) {
	return s.searchWakeIndex(ctx, queues, task.UnfinishedStates[:], filter, after, limit)
}

var finishedStates = []task.State{task.Succeeded, task.Cancelled, task.Dead}

// SearchByFinish is SearchByID for finished tasks, in the order in which they finished. It reads none outside the filter's times.
func (s Reader) SearchByFinish(ctx context.Context, queues []*queue.Queue, filter task.Filter, after Place, limit int) (found []Found, next Place, err error) {
	if after.At < filter.FinishedFrom {
		after = Place{At: filter.FinishedFrom}
	}
	return s.searchWakeIndex(ctx, queues, finishedStates, filter, after, limit)
}

// searchWakeIndex merges the ranges that the wake index has for some stored states.
func (s Reader) searchWakeIndex(ctx context.Context, queues []*queue.Queue, states []task.State, filter task.Filter, after Place, limit int) (found []Found, next Place, err error) {
	look := max(limit, scanWindow/10/max(len(queues), 1))
	var ahead []candidate
	for _, q := range queues {
		for _, state := range states {
			if len(filter.States) > 0 && !slices.ContainsFunc(filter.States, func(shown task.State) bool { return slices.Contains(task.StoredAs(shown), state) }) {
				continue
			}
			more, err := s.candidates(ctx, q, state, filter, after, look)
			if err != nil {
				return nil, Place{}, err
			}
			ahead = append(ahead, more...)
			slices.SortFunc(ahead, func(a, b candidate) int { return a.compare(b.Place) })
			ahead = ahead[:min(len(ahead), look)]
		}
	}
	if len(ahead) == look {
		next = ahead[look-1].Place
	}
	ahead = slices.DeleteFunc(ahead, func(c candidate) bool { return !c.meets })
	if len(ahead) > limit {
		ahead, next = ahead[:limit], ahead[limit-1].Place
	}

	for _, c := range ahead {
		found = append(found, Found{c.Place, &task.Task{Queue: c.num, ID: c.ID}})
	}
	found, err = s.readAgain(ctx, found, store.AsSummary)
	return found, next, err
}

// candidate is an entry of the wake index.
type candidate struct {
	Place
	num   task.QueueNum
	meets bool
}

func (s Reader) candidates(ctx context.Context, of *queue.Queue, state task.State, filter task.Filter, after Place, limit int) (found []candidate, err error) {
	cursor := task.Cursor{At: after.At, ID: after.ID}
	if of.Name < after.Queue {
		cursor.ID = "\x7f"
	} else if of.Name > after.Queue {
		cursor.ID = ""
	}
	q := s.meets(new(sqldb.Statement).Add("SELECT id, wake_at, COALESCE("), filter).Add(", 0)")
	s.FromStretch(q, sqldb.Stretch{Queue: of.Num, State: state, After: cursor, Until: cmp.Or(filter.FinishedBefore, task.Forever) - 1}, "", limit)
	err = s.Reports.Query(ctx, q.String(), q.Args, func(rows *sql.Rows) error {
		c := candidate{Place: Place{Queue: of.Name}, num: of.Num}
		err := rows.Scan(&c.ID, &c.At, &c.meets)
		c.meets = c.meets && strings.HasPrefix(c.ID, filter.IDPrefix)
		found = append(found, c)
		return err
	})
	return found, err
}
