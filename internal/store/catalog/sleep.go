package catalog

import (
	"context"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// A queue sleeps while none of its tasks is near its time, and then has no courier. Each node decides that for itself:
//
//   - Every second it scans the wake index of all sleeping queues, a thousand in a statement,
//     and wakes those that have a task due within WakeAhead.
//   - Every staysAwake it reads the outlook of each queue that is awake, and lets it sleep if no such task is left.
//
// The scan starts near the present, since the head of the index can be slow to read. So the roster's rounds
// also read the outlooks of sleeping queues. Those find older tasks, and work for retention and alerts.
const (
	// sleepless is how many queues, by number, never sleep. A small deployment depends on none of this.
	sleepless = 8
	// With more than manyAsleep, the scan is made every other second, to spare the store.
	manyAsleep = 5000
	// WakeAhead is more than any backend looks ahead.
	WakeAhead  = 10 * time.Second
	staysAwake = 10 * time.Second
	// Reading outlooks holds up a listing of the roster, so it is given only this long.
	firstOutlooks = time.Second
	laterOutlooks = 250 * time.Millisecond
)

// outlook sums up a queue's part of the wake index.
type outlook struct {
	unfinished, finished task.Millis // the first time of each, or task.Forever; a DEAD task is neither
	lastDeath            task.Millis // or 0
	retrying             bool
}

func (o *outlook) add(e sqldb.Edge) {
	switch state := task.ShownState(e.State); state {
	case task.Scheduled, task.Retrying:
		o.unfinished, o.retrying = min(o.unfinished, e.First), o.retrying || state == task.Retrying
	case task.Succeeded, task.Cancelled:
		o.finished = min(o.finished, e.First)
	case task.Dead:
		o.lastDeath = e.Last
	}
}

// unseen reports whether a queue waits for its first outlook. It sleeps
// meanwhile, so that a node does not start by waking every queue.
func (l *listed) unseen() bool { return l.checkedAt == 0 && l.queue.Num > sleepless }

func (l *listed) entry(now task.Millis) Entry {
	q, o := l.queue, l.outlook
	if o == nil {
		return Entry{Queue: q, Asleep: l.unseen()}
	}
	expiring := q.ExpireAfter > 0 && o.retrying // a retry may expire long before it is due
	return Entry{
		Queue: q, Asleep: o.unfinished > now.Add(WakeAhead) && !expiring,
		HasDead: o.lastDeath > 0, HasUntoldDeaths: o.lastDeath > l.deadToldAt, HasOutlived: o.finished <= now.Add(-q.Retention),
	}
}

// Rouse keeps queues awake on this node for staysAwake more, if they are in the roster.
func (s *Catalog) Rouse(queues ...task.QueueNum) {
	s.roster.mu.Lock()
	defer s.roster.mu.Unlock()
	for _, num := range queues {
		if l := s.roster.queues[num]; l != nil {
			l.outlook, l.checkedAt = nil, s.Now()
		}
	}
}

// lookAhead wakes the queues that need it and lets the others sleep, unless another caller is at that.
func (s *Catalog) lookAhead(ctx context.Context, now task.Millis) {
	r := &s.roster
	if !r.looking.TryLock() {
		return
	}
	defer r.looking.Unlock()
	var unseen, asleep, inRound, awake []task.QueueNum
	r.mu.Lock()
	round := r.unchecked
	for num, l := range r.queues {
		switch {
		case l.queue == nil, num <= sleepless:
		case l.unseen():
			unseen = append(unseen, num)
		case round.last == 0: // the rest is done once a round
		case l.entry(now).Asleep:
			if asleep = append(asleep, num); round.has(num) {
				inRound = append(inRound, num)
			}
		case now.Sub(l.checkedAt).Abs() > staysAwake && s.Whole():
			awake = append(awake, num)
		}
	}
	r.unchecked = nums{}
	r.mu.Unlock()

	rests := len(asleep) > manyAsleep && now.Sub(r.scannedAt).Abs() < 2*roundEvery
	if round.last > 0 && !rests && s.wakeDue(ctx, asleep, min(r.scannedAt, now).Add(-sqldb.SlowCommit)) == nil && s.Whole() {
		r.scannedAt = now
	}
	// Apart, since a queue that is awake is the likeliest to be slow to read.
	s.readOutlooks(ctx, unseen, firstOutlooks)
	s.readOutlooks(ctx, inRound, laterOutlooks)
	s.readOutlooks(ctx, awake, laterOutlooks)
}

// wakeDue rouses those of the queues that have an unfinished task between a time and WakeAhead from now.
func (s *Catalog) wakeDue(ctx context.Context, queues []task.QueueNum, from task.Millis) error {
	slices.Sort(queues)
	for batch := range slices.Chunk(queues, sqldb.StatementRows) {
		for len(batch) > 0 {
			// DISTINCT would have MySQL estimate each range before it reads it, which doubles the cost.
			query := "SELECT queue_num FROM " + s.ByWake + " WHERE queue_num IN (" + sqldb.ListOf(batch) + ") AND " + sqldb.UnfinishedSQL + " AND wake_at BETWEEN ? AND ? LIMIT ?"
			due, err := sqldb.Column[task.QueueNum](ctx, s.Tolerant(s.Main), query, from, s.Now().Add(WakeAhead), sqldb.StatementRows)
			if err != nil {
				return err
			}
			if s.Rouse(due...); len(due) < sqldb.StatementRows {
				break
			}
			batch = slices.DeleteFunc(batch, func(num task.QueueNum) bool { return slices.Contains(due, num) })
		}
	}
	return nil
}

// readOutlooks needs no error: a queue whose outlook cannot be read keeps the one that it has, or is awake.
func (s *Catalog) readOutlooks(ctx context.Context, queues []task.QueueNum, within time.Duration) {
	began := time.Now()
	for batch := range slices.Chunk(queues, roundSize) {
		if time.Since(began) > within/2 {
			return
		}
		found, askedAt := map[task.QueueNum]*outlook{}, s.Now()
		for _, num := range batch {
			found[num] = &outlook{unfinished: task.Forever, finished: task.Forever}
		}
		quick, cancel := context.WithTimeout(ctx, within)
		edges, err := s.Edges(quick, s.Tolerant(s.Main), batch)
		cancel()
		for _, e := range edges {
			found[e.Queue].add(e)
		}
		s.roster.mu.Lock()
		for num, o := range found {
			l := s.roster.queues[num]
			if l == nil || l.outlook == nil && l.checkedAt.Sub(askedAt).Abs() < staysAwake {
				continue // it has been purged or roused meanwhile
			}
			if l.checkedAt = askedAt; err == nil {
				l.outlook = o
			}
		}
		s.roster.mu.Unlock()
	}
}
