package mirror

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/task"
)

const (
	checkInterval = time.Second
	restPerHint   = 100 * time.Microsecond
	longestRest   = time.Minute
)

// roster has every queue that this node has seen, and whether it is still active.
type roster map[task.QueueNum]bool

func (m *Mirror) keepFilled(ctx context.Context) {
	seen := roster{}
	for {
		copied, err := m.mend(ctx, seen)
		if ctx.Err() != nil {
			return
		}
		m.writing.Record(err)
		// A server that keeps losing hints, as a full Redis does, must not keep the store scanning.
		rest := min(checkInterval+time.Duration(copied)*restPerHint, longestRest)
		select {
		case <-ctx.Done():
			return
		case <-time.After(rest):
		}
	}
}

// mend gives the server whatever it may lack, and returns how many hints that was.
func (m *Mirror) mend(ctx context.Context, seen roster) (copied int, err error) {
	var active []task.QueueNum
	err = bounded(ctx, func(ctx context.Context) error {
		lost, err := m.server.Check(ctx)
		if lost {
			m.Lost()
		}
		if err == nil {
			active, err = m.source.ActiveQueues(ctx)
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	// A refill, by any node, leaves out the queues that are paused at the time.
	unseen, resumed := seen.update(active)
	if m.lost.Swap(false) || resumed {
		copied, err = m.refill(ctx, active)
	} else {
		copied, err = m.fill(ctx, unseen)
	}
	if err != nil {
		m.Lost()
	}
	return copied, err
}

func (r roster) update(active []task.QueueNum) (unseen []task.QueueNum, resumed bool) {
	for _, queue := range active {
		if wasActive, known := r[queue]; !known {
			unseen = append(unseen, queue)
		} else if !wasActive {
			resumed = true
		}
	}
	for queue := range r {
		r[queue] = false
	}
	for _, queue := range active {
		r[queue] = true
	}
	return unseen, resumed
}

func (m *Mirror) refill(ctx context.Context, queues []task.QueueNum) (count int, err error) {
	if err := bounded(ctx, m.server.BeginRefill); err != nil {
		return 0, err
	}
	if count, err = m.fill(ctx, queues); err != nil {
		return count, err
	}
	if err := bounded(ctx, m.server.EndRefill); err != nil {
		return count, err
	}
	m.log.Info("backend refilled from the store", "hints", count)
	return count, nil
}

// fill copies the queues' waiting tasks to the server. It always reads on in
// the queue that is furthest behind, so the soonest tasks go first.
func (m *Mirror) fill(ctx context.Context, queues []task.QueueNum) (count int, err error) {
	places := make([]task.Hint, len(queues))
	for i, queue := range queues {
		places[i].Queue = queue
	}
	for len(places) > 0 {
		SortByTime(places)
		page, err := m.copyPage(ctx, places[0])
		if err != nil {
			return count, err
		}
		if count += len(page); len(page) < batchSize {
			places = slices.Delete(places, 0, 1)
			continue
		}
		last := page[len(page)-1]
		if now := m.source.Now(); last.At < now {
			// Copying a backlog would only delay the tasks that can still be on time.
			if err := inBatches(ctx, []task.Hint{{Queue: last.Queue, At: last.At}}, m.server.Add); err != nil {
				return count, err
			}
			last = task.Hint{Queue: last.Queue, At: now}
		}
		places[0] = last
	}
	return count, nil
}

func (m *Mirror) copyPage(ctx context.Context, after task.Hint) ([]task.Hint, error) {
	reading, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	page, err := m.source.Waiting(reading, after.Queue, after.Cursor(), task.Forever, batchSize)
	if err != nil {
		return nil, fmt.Errorf("refill: %w", err)
	}
	return page, inBatches(ctx, page, m.server.Add)
}
