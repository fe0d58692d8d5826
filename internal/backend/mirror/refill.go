package mirror

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/loop"
	"github.com/delayd/delayd/internal/task"
)

const (
	checkInterval = time.Second
	restPerHint   = 100 * time.Microsecond
	longestRest   = time.Minute
	// lookBack is how far before the present a queue is read. Further back, the index
	// may hold so many entries that MySQL has yet to purge that no read gets through.
	lookBack = 5 * time.Second
	// listingLag allows for a queue being listed a little after it became active.
	listingLag = 2 * time.Second
)

// progress is how far this node has copied the queues to the server.
type progress struct {
	// places has, for each active queue, the last hint copied. Its time is task.Forever once all have been.
	places    map[task.QueueNum]task.Hint
	refilling bool // BeginRefill awaits its EndRefill
	// newFrom is the place of a queue that has just become active. The dispatcher reads what was due by then.
	newFrom task.Millis
}

func (m *Mirror) keepFilled(ctx context.Context) {
	var p progress
	err := m.check(ctx)
	m.writing.Record(err)
	close(m.tried)
	for {
		copied := 0
		if err == nil {
			copied, err = m.mend(ctx, &p)
		}
		if ctx.Err() != nil {
			return
		}
		m.writing.Record(err)
		// A server that keeps losing hints, as a full Redis does, must not keep the store scanning.
		rest := min(checkInterval+time.Duration(copied)*restPerHint, longestRest)
		if !loop.Sleep(ctx, rest) {
			return
		}
		err = m.check(ctx)
	}
}

func (m *Mirror) check(ctx context.Context) error {
	return bounded(ctx, func(ctx context.Context) error {
		lost, err := m.server.Check(ctx)
		if lost {
			m.Lost()
		}
		return err
	})
}

// mend gives the server whatever it may lack, and returns how many hints that was.
func (m *Mirror) mend(ctx context.Context, p *progress) (copied int, err error) {
	listedAt := m.source.Now()
	listing, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	active, err := m.source.ActiveQueues(listing)
	if err != nil {
		return 0, err
	}
	if m.lost.Swap(false) {
		*p = progress{refilling: true}
		if err := m.write(ctx, m.server.BeginRefill); err != nil {
			return 0, err
		}
	}
	// A refill, by any node, leaves out the queues that are paused at the time.
	// So those are forgotten here, and filled afresh when they are resumed.
	places := make(map[task.QueueNum]task.Hint, len(active))
	for _, queue := range active {
		places[queue] = cmp.Or(p.places[queue], task.Hint{Queue: queue, At: p.newFrom})
	}
	p.places, p.newFrom = places, listedAt.Add(-listingLag)
	if err := m.skipThePast(ctx, places); err != nil {
		return 0, err
	}
	copied, err = m.fill(ctx, places)
	if err != nil || !p.refilling {
		return copied, err
	}
	if err := m.write(ctx, m.server.EndRefill); err != nil {
		return copied, err
	}
	p.refilling = false
	m.log.Info("backend refilled from the store", "hints", copied)
	return copied, nil
}

// skipThePast brings the places up to near the present, with a backlog hint for what each leaves behind.
func (m *Mirror) skipThePast(ctx context.Context, places map[task.QueueNum]task.Hint) error {
	oldest := m.source.Now().Add(-lookBack)
	var backlogs []task.Hint
	for queue, place := range places {
		if place.At < oldest {
			backlogs = append(backlogs, task.Hint{Queue: queue, At: place.At})
			places[queue] = task.Hint{Queue: queue, At: oldest}
		}
	}
	err := inBatches(ctx, backlogs, m.server.Add)
	if err != nil {
		m.Lost()
	}
	return err
}

// write makes one call to the server. If that fails, the server may lack anything.
func (m *Mirror) write(ctx context.Context, call func(context.Context) error) error {
	err := bounded(ctx, call)
	if err != nil {
		m.Lost()
	}
	return err
}

// fill copies waiting tasks to the server, and moves the places on. It always
// reads on in the queue that is furthest behind, so the soonest tasks go first.
// A queue that cannot be read keeps its place for the next time.
func (m *Mirror) fill(ctx context.Context, places map[task.QueueNum]task.Hint) (count int, unread error) {
	open := slices.SortedFunc(maps.Values(places), func(a, b task.Hint) int { return cmp.Compare(a.Queue, b.Queue) })
	for {
		SortByTime(open)
		if len(open) == 0 || open[0].At == task.Forever {
			return count, unread
		}
		queue := open[0].Queue
		page, err := m.readPage(ctx, open[0])
		if err != nil {
			unread, open = cmp.Or(unread, err), open[1:]
			continue
		}
		count += len(page)
		next := task.Hint{Queue: queue, At: task.Forever}
		if len(page) == batchSize {
			next = page[len(page)-1]
		}
		if now := m.source.Now(); next.At < now {
			// Copying a backlog would only delay the tasks that can still be on time.
			page, next = append(page, task.Hint{Queue: queue, At: next.At}), task.Hint{Queue: queue, At: now}
		}
		if len(page) > 0 {
			if err := m.write(ctx, func(ctx context.Context) error { return m.server.Add(ctx, page) }); err != nil {
				return count, err
			}
		}
		open[0], places[queue] = next, next
	}
}

func (m *Mirror) readPage(ctx context.Context, after task.Hint) ([]task.Hint, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	page, err := m.source.Waiting(ctx, after.Queue, after.Cursor(), task.Forever, batchSize)
	if err != nil {
		return nil, fmt.Errorf("refill: %w", err)
	}
	return page, nil
}
