package catalog

import (
	"context"
	"database/sql"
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
	// Each read overlaps the last by quickCommit. Once in roundEvery it overlaps
	// by slowCommit, and also takes the next roundSize queues, whatever they say.
	quickCommit = 2 * time.Second
	slowCommit  = 30 * time.Second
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

	checking  sync.Mutex  // is only ever tried
	watchedAt task.Millis // when the watch last succeeded; checking guards it
}

// listed is what a node knows of one queue.
type listed struct {
	queue      *queue.Queue // nil once it is deleted
	updatedAt  task.Millis
	reads      int64 // how many had begun when it was last read. Those may have seen less
	deadToldAt task.Millis
	sleep
}

type queueRow struct {
	queue.Queue
	settings           []byte
	usedAt, deadToldAt task.Millis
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
		since, round = min(r.roundAt, now).Add(-slowCommit), r.nextRound()
	}
	r.mu.Unlock()

	rows, err := s.queueRows(ctx, "num <= ? OR (num > ? AND num <= ?) OR updated_at > ? OR used_at > ?", sleepless, round.after, round.last, since, since)
	if err != nil {
		return err
	}
	for _, num := range r.take(rows, read, round, now) {
		s.stampedAt.Delete(num)
	}
	return nil
}

// take applies a read, and returns the queues whose rows it shows to have been purged.
func (r *roster) take(rows []*queueRow, read int64, round nums, now task.Millis) (purged []task.QueueNum) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, row := range rows {
		r.update(row, read, now)
	}
	r.readAt = now
	if round.last > 0 {
		r.roundAt, r.round, r.unchecked = now, round.last%lastNum, round
	}
	for num, l := range r.queues {
		if l.reads < read && (num <= sleepless || round.has(num)) {
			delete(r.queues, num)
			purged = append(purged, num)
		}
	}
	return purged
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

func (r *roster) update(row *queueRow, read int64, now task.Millis) {
	l := r.queues[row.Num]
	if l == nil {
		l = &listed{sleep: sleep{usedAt: row.usedAt, watchUntil: row.usedAt.Add(stampCovers)}}
		r.queues[row.Num] = l
	}
	if l.reads >= read && row.UpdatedAt <= l.updatedAt && row.usedAt <= l.usedAt {
		return
	}
	l.reads, l.updatedAt, l.deadToldAt = r.reads, row.UpdatedAt, row.deadToldAt
	if l.usedAt != row.usedAt {
		l.usedAt, l.watchUntil = row.usedAt, now.Add(stampCovers)
	}
	switch old := l.queue; {
	case row.Name == "":
		l.queue = nil
	case old == nil || old.Version != row.Version || old.Paused != row.Paused || old.UpdatedAt != row.UpdatedAt:
		q := row.Queue
		q.Decode(row.settings)
		l.queue = &q
	}
}

// queueRows includes those of deleted queues, which have no name.
func (s *Catalog) queueRows(ctx context.Context, condition string, args ...any) (found []*queueRow, err error) {
	query := "SELECT " + s.Database.WritableSQL() + ", COALESCE(num, 0), COALESCE(name, ''), settings, COALESCE(version, 0), COALESCE(paused, 0), " +
		"COALESCE(created_at, 0), COALESCE(updated_at, 0), COALESCE(used_at, 0), COALESCE(dead_told_at, 0)" + queuesOrNull + condition
	err = s.OnPrimary(func(writable *bool) error {
		found = nil
		return s.Main.Query(ctx, query, args, func(rows *sql.Rows) error {
			var q queueRow
			err := rows.Scan(writable, &q.Num, &q.Name, &q.settings, &q.Version, &q.Paused, &q.CreatedAt, &q.UpdatedAt, &q.usedAt, &q.deadToldAt)
			if err == nil && q.Num != 0 {
				found = append(found, &q)
			}
			return err
		})
	})
	return found, sqldb.RefusalOf(err)
}

// Awake returns how many queues were awake at the latest listing.
func (s *Catalog) Awake() int64 { return s.roster.awake.Load() }
