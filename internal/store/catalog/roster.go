package catalog

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// The roster is a node's copy of the queues, kept current by reading only the rows that have changed.
const (
	// A change may commit a while after its time was read, so each read overlaps the last by quickCommit.
	// Once in roundEvery, a read looks further back, by sqldb.SlowCommit. It also reads the next
	// roundSize queues, changed or not, so that the roster mends itself and notices rows that are gone.
	quickCommit = 2 * time.Second
	roundEvery  = 900 * time.Millisecond
	roundSize   = 100
	lastNum     = math.MaxInt32
)

// Entry is a queue in the roster. Its hold is left out.
type Entry struct {
	*queue.Queue
	// Asleep says that no task needs a node just now, so that no statement need be spent on the queue.
	Asleep bool
	// Of a queue that is asleep, these say whether it has DEAD tasks, deaths that
	// no alert has told, and tasks that are past their retention.
	HasDead, HasUntoldDeaths, HasOutlived bool
}

type roster struct {
	mu        sync.Mutex
	queues    map[task.QueueNum]*listed
	reads     int64         // how many have begun
	readAt    task.Millis   // when the latest read began
	roundAt   task.Millis   // and the latest round
	round     task.QueueNum // after which the next begins
	unchecked nums          // the latest round, until its outlooks have been read

	awake atomic.Int64 // how many queues were, at the latest listing

	looking   sync.Mutex  // is taken with TryLock, so that a second caller skips the work
	scannedAt task.Millis // when wakeDue last succeeded; looking guards it
}

// listed is what a node knows of one queue.
type listed struct {
	queue      *queue.Queue // nil once it is deleted
	updatedAt  task.Millis
	reads      int64 // how many reads had begun when this was last updated
	deadToldAt task.Millis
	outlook    *outlook    // with none, the queue is awake
	checkedAt  task.Millis // when it was last roused, or its outlook was asked for
}

// Roster returns every queue, in no order, at a cost to the store that does not grow with the number that are asleep.
func (s *Catalog) Roster(ctx context.Context) ([]Entry, error) {
	var entries []Entry
	err := s.eachListed(ctx, func(e Entry) { entries = append(entries, e) })
	return entries, err
}

// ActiveQueues returns the queues that are not paused.
func (s *Catalog) ActiveQueues(ctx context.Context) ([]task.QueueNum, error) {
	return s.numsOf(ctx, func(e Entry) bool { return !e.Paused })
}

// AwakeQueues returns the queues that are neither paused nor asleep.
func (s *Catalog) AwakeQueues(ctx context.Context) ([]task.QueueNum, error) {
	return s.numsOf(ctx, func(e Entry) bool { return !e.Paused && !e.Asleep })
}

func (s *Catalog) numsOf(ctx context.Context, wanted func(Entry) bool) (nums []task.QueueNum, err error) {
	err = s.eachListed(ctx, func(e Entry) {
		if wanted(e) {
			nums = append(nums, e.Num)
		}
	})
	slices.Sort(nums)
	return nums, err
}

func (s *Catalog) eachListed(ctx context.Context, each func(Entry)) error {
	readAt := s.Now()
	if err := s.readChanges(ctx, readAt); err != nil {
		return err
	}
	s.lookAhead(ctx, readAt)
	s.roster.mu.Lock()
	defer s.roster.mu.Unlock()
	now, awake := s.Now(), int64(0)
	for _, l := range s.roster.queues {
		if l.queue == nil {
			continue
		}
		e := l.entry(now)
		if each(e); !e.Asleep {
			awake++
		}
	}
	s.roster.awake.Store(awake)
	return nil
}

// nums is the queue numbers above after, up to last.
type nums struct{ after, last task.QueueNum }

func (n nums) has(num task.QueueNum) bool { return n.after < num && num <= n.last }

func (s *Catalog) readChanges(ctx context.Context, now task.Millis) error {
	var round nums
	r := &s.roster
	r.mu.Lock()
	r.reads++
	read, since := r.reads, min(r.readAt, now).Add(-quickCommit)
	if now.Sub(r.roundAt).Abs() >= roundEvery {
		since, round = min(r.roundAt, now).Add(-sqldb.SlowCommit), r.nextRound()
	}
	r.mu.Unlock()

	rows, err := s.queueRows(ctx, "(num > ? AND num <= ?) OR updated_at > ?", round.after, round.last, since)
	if err == nil {
		r.take(rows, read, round, now)
	}
	return err
}

// take applies a read. A queue that its round did not find has been purged.
func (r *roster) take(rows []queueRow, read int64, round nums, now task.Millis) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, row := range rows {
		r.update(row, read)
	}
	r.readAt = now
	if round.last > 0 {
		r.roundAt, r.round, r.unchecked = now, round.last%lastNum, round
	}
	maps.DeleteFunc(r.queues, func(num task.QueueNum, l *listed) bool { return l.reads < read && round.has(num) })
}

// nextRound spans the next roundSize queues, and starts again after the last.
func (r *roster) nextRound() nums {
	var later []task.QueueNum
	for num := range r.queues {
		if num > r.round {
			later = append(later, num)
		}
	}
	if len(later) <= roundSize {
		return nums{r.round, lastNum}
	}
	slices.Sort(later)
	return nums{r.round, later[roundSize-1]}
}

func (r *roster) update(row queueRow, read int64) {
	l := cmp.Or(r.queues[row.Num], &listed{})
	if l.reads >= read && row.UpdatedAt <= l.updatedAt {
		return // a read that overlapped this one may have seen more
	}
	r.queues[row.Num], l.reads, l.updatedAt, l.deadToldAt = l, r.reads, row.UpdatedAt, row.deadToldAt
	switch old := l.queue; {
	case row.Name == "":
		l.queue = nil
	case old == nil || old.Version != row.Version || old.Paused != row.Paused || old.UpdatedAt != row.UpdatedAt:
		l.queue = row.decoded()
		l.queue.HoldSince, l.queue.HoldReason = 0, "" // they would not be kept current
	}
}

// Awake returns how many queues were awake at the latest listing.
func (s *Catalog) Awake() int64 { return s.roster.awake.Load() }
