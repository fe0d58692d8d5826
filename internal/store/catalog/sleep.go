package catalog

import (
	"context"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// A queue sleeps while no task in it is near its time. Each node decides that for itself:
//
//   - It reads the queue's outlook, and so knows when to wake it if nobody writes.
//   - Before a node writes a task it stamps the queue's row, unless it has within stampEvery.
//   - After a stamp, every node watches the queue, with one statement for a thousand of them.
//     When the writes that the stamp covers are over, it reads the outlook again.
//
// The roster's rounds also read each outlook again, for a writer that stalled past its stamp or made none.
const (
	// sleepless is how many queues, by number, never sleep. A small deployment depends on none of this.
	sleepless   = 8
	stampEvery  = 20 * time.Second
	stampCovers = stampEvery + slowCommit + 10*time.Second
	// WakeAhead is more than any backend looks ahead.
	WakeAhead = 10 * time.Second
	// staysAwake is the time from a rousing, or from an outlook that gave no leave to sleep, to the next outlook.
	staysAwake = 10 * time.Second
	// An outlook is read from the head of the index, which can be slow. It is given this long.
	firstOutlooks = time.Second
	laterOutlooks = 250 * time.Millisecond
)

// outlook is the times in a queue's part of the wake index that matter while nobody writes to it.
type outlook struct {
	unfinished, finished task.Millis // the first of each, or task.Forever; a DEAD task is neither
	lastDeath            task.Millis // or 0
	retrying             bool
}

func (o *outlook) add(e sqldb.Edge) {
	switch e.State {
	case task.Scheduled, task.Retrying:
		o.unfinished, o.retrying = min(o.unfinished, e.First), o.retrying || e.State == task.Retrying
	case task.Succeeded, task.Cancelled:
		o.finished = min(o.finished, e.First)
	case task.Dead:
		o.lastDeath = e.Last
	}
}

type sleep struct {
	usedAt task.Millis // the stamp
	// watchUntil is when the writes that the stamp covers are over. It is 0 once an outlook has been read after that.
	watchUntil task.Millis
	outlook    *outlook    // with none, the queue is awake
	checkedAt  task.Millis // when it was last roused, or its outlook was asked for
}

// unseen reports whether a queue waits for its first outlook. It is left alone
// meanwhile, so that a node does not start by waking every queue.
func (l *listed) unseen() bool { return l.checkedAt == 0 && l.queue.Num > sleepless }

// see takes an outlook that was asked for at a time, unless the queue has been roused since.
func (l *listed) see(o *outlook, askedAt task.Millis, err error) {
	if l.outlook == nil && l.checkedAt.Sub(askedAt).Abs() < staysAwake {
		return
	}
	if l.checkedAt = askedAt; err != nil {
		return
	}
	if l.outlook = o; askedAt > l.watchUntil {
		l.watchUntil = 0
	}
}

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

// Rouse keeps queues awake on this node for 10 s more, if they are in the roster.
func (s *Catalog) Rouse(queues ...task.QueueNum) {
	s.roster.mu.Lock()
	defer s.roster.mu.Unlock()
	for _, num := range queues {
		if l := s.roster.queues[num]; l != nil {
			l.outlook, l.checkedAt = nil, s.Now()
		}
	}
}

// Stamp comes before every write that may give a task an earlier time.
func (s *Catalog) Stamp(ctx context.Context, queues ...task.QueueNum) error {
	// By the store's clock, as the watch is, so that a step of it opens no gap between them.
	began := s.Now()
	var due []task.QueueNum
	for _, queue := range queues {
		if last, ok := s.stampedAt.Load(queue); queue > sleepless && (!ok || began.Sub(last.(task.Millis)).Abs() >= stampEvery) {
			due = append(due, queue)
		}
	}
	if len(due) == 0 {
		return nil
	}
	if _, err := s.Main.Exec(ctx, "UPDATE delayd_queues SET used_at = "+s.NowSQL+" WHERE num IN ("+sqldb.ListOf(due)+")"); err != nil {
		return err
	}
	for _, queue := range due {
		s.stampedAt.Store(queue, began)
	}
	return nil
}

// checks is the queues to be looked at. Those that are awake are apart, since they are the ones that may be slow to read.
type checks struct{ unseen, watched, asleep, awake []task.QueueNum }

func (r *roster) checks(round nums, now task.Millis) (c checks) {
	for num, l := range r.queues {
		l.watchUntil = min(l.watchUntil, now.Add(stampCovers)) // in case the clock has gone back
		switch {
		case l.queue == nil, num <= sleepless:
		case l.unseen():
			c.unseen = append(c.unseen, num)
		case round.last == 0:
		case !l.entry(now).Asleep:
			if now.Sub(l.checkedAt).Abs() > staysAwake {
				c.awake = append(c.awake, num)
			}
		case l.watchUntil != 0:
			if c.watched = append(c.watched, num); now > l.watchUntil {
				c.asleep = append(c.asleep, num)
			}
		case round.has(num):
			c.asleep = append(c.asleep, num)
		}
	}
	return c
}

// lookAhead makes the checks that are due, unless another caller is at it. The roster has been read as of readAt.
func (s *Catalog) lookAhead(ctx context.Context, readAt task.Millis) {
	r := &s.roster
	if !r.checking.TryLock() {
		return
	}
	defer r.checking.Unlock()
	r.mu.Lock()
	round := r.unchecked
	c := r.checks(round, readAt)
	r.unchecked = nums{}
	r.mu.Unlock()

	if round.last > 0 && s.watch(ctx, c.watched, min(r.watchedAt, readAt).Add(-slowCommit)) == nil && s.ShardsDown() == 0 {
		r.watchedAt = readAt
	}
	inBatches := func(queues []task.QueueNum, within time.Duration) {
		began := time.Now()
		for batch := range slices.Chunk(queues, roundSize) {
			if time.Since(began) < within/2 {
				s.readOutlooks(ctx, batch, within)
			}
		}
	}
	inBatches(c.unseen, firstOutlooks)
	inBatches(c.asleep, laterOutlooks)
	inBatches(c.awake, laterOutlooks)
}

// watch rouses those of the queues that have an unfinished task from a time up to WakeAhead from now.
func (s *Catalog) watch(ctx context.Context, queues []task.QueueNum, from task.Millis) error {
	for batch := range slices.Chunk(queues, sqldb.StatementRows) {
		query := "SELECT DISTINCT queue_num FROM " + s.ByWake + " WHERE queue_num IN (" + sqldb.ListOf(batch) + ") AND " + sqldb.UnfinishedSQL + " AND wake_at BETWEEN ? AND ?"
		due, err := sqldb.Column[task.QueueNum](ctx, s.Tolerant(s.Main), query, from, s.Now().Add(WakeAhead))
		if err != nil {
			return err
		}
		s.Rouse(due...)
	}
	return nil
}

// readOutlooks needs no error: a queue whose outlook cannot be read keeps the one that it has, or is awake.
func (s *Catalog) readOutlooks(ctx context.Context, queues []task.QueueNum, within time.Duration) {
	found := map[task.QueueNum]*outlook{}
	for _, num := range queues {
		found[num] = &outlook{unfinished: task.Forever, finished: task.Forever}
	}
	quick, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	began, from := s.Now(), s.Tolerant(s.Main)
	err := s.EachEdge(quick, from, queues, func(e sqldb.Edge) { found[e.Queue].add(e) })
	s.roster.mu.Lock()
	defer s.roster.mu.Unlock()
	for _, num := range queues {
		if l := s.roster.queues[num]; l != nil {
			if from.Partial { // it is watched, and read again, until the shards are back
				l.watchUntil = began.Add(stampCovers)
			}
			l.see(found[num], began, err)
		}
	}
}
