package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// ClaimBytes bounds the payloads of one claim, so that they arrive well within its deadline.
// They then also fit a reply to a worker, of which gRPC takes 4 MiB.
const ClaimBytes = 3 << 20

// Claimed is the result of a claim. A task that is in none of the lists is
// running, finished, gone, left parked, locked by another session, or held back by the Gate.
type Claimed struct {
	Won []*task.Task // in due order
	// Early tasks are not due yet, or their queue is paused.
	Early []task.Hint
	// Large tasks have more than their share of ClaimBytes, and need a claim of fewer tasks.
	Large []task.Hint
	// Largest is the size of the largest payload that was seen.
	Largest int
	// Now is a time that the store's clock has reached, if any task was won.
	Now task.Millis
}

// Terms are the conditions of a claim.
type Terms struct {
	Lease       time.Duration
	Lead        time.Duration // how long before it is due a task may be claimed
	LeaveParked bool
}

// Claim starts an attempt at each of the tasks that is waiting and, by the
// store's clock, due, unless their queue is paused.
//
// A claim writes only fixed-size columns outside the wake index, which makes it
// an update in place.
func (s *Store) Claim(ctx context.Context, queue task.QueueNum, ids []string, terms Terms) (Claimed, error) {
	ids, early, err := s.gate(ctx, queue, ids, terms.Lead)
	if err == nil {
		ids, err = s.unlocked(ctx, queue, ids)
	}
	if len(ids) == 0 {
		return Claimed{Early: early}, err
	}
	c := &claim{Part: sqldb.Part{Queue: queue, IDs: ids}}
	if len(ids) < worthACommit && s.mayShare(queue) {
		err = s.together.claims.Do(ctx, terms, []*claim{c}, len(ids)*sharedPayload*sqldb.StatementBytes/ClaimBytes) // so that each task has its share
	} else {
		err = s.claim(ctx, terms, []*claim{c})
	}
	if err != nil {
		return Claimed{}, err
	}

	c.Early = early
	// If the sizes cannot be read, the tasks count as early, and so are woken again.
	sizes, _ := s.Sizes(ctx, queue, slices.Collect(maps.Keys(c.waiting)), "payload")
	for _, id := range ids {
		switch hint, waits := c.waiting[id]; {
		case !waits:
		case sizes[id] > c.share:
			c.Large, c.Largest = append(c.Large, hint), max(c.Largest, sizes[id])
		default:
			c.Early = append(c.Early, hint)
		}
	}
	if len(c.Large) > 0 || c.Largest > sharedPayload {
		s.together.heavyAt.Store(queue, time.Now())
	}
	return c.Claimed, nil
}

// claim is one caller's part of a statement.
type claim struct {
	sqldb.Part
	Claimed
	share   int                  // the largest payload that the statement would take
	waiting map[string]task.Hint // what it passed over
}

type taskKey struct {
	queue task.QueueNum
	id    string
}

func (s *Store) claim(ctx context.Context, terms Terms, claims []*claim) error {
	parts, count := make([]sqldb.Part, len(claims)), 0
	for i, c := range claims {
		parts[i], count = c.Part, count+len(c.IDs)
	}
	nonce, share := sqldb.NewNonce(), ClaimBytes/count
	rows, err := s.lease(ctx, terms, parts, nonce, share)
	if err != nil {
		return err
	}
	var started, last task.Millis
	for _, c := range claims {
		c.share, c.waiting = share, map[string]task.Hint{}
		for _, id := range c.IDs {
			switch t := rows[taskKey{c.Queue, id}]; {
			case t == nil:
			case t.Unsupported != "":
				// Left as it was, for a node that understands it. If this fails, the lease runs out.
				_, _ = s.Main.Exec(ctx, "UPDATE "+s.Tasks+" SET attempts = attempts - 1, started_at = 0, lease_until = 0 "+
					"WHERE queue_num = ? AND id = ? AND token = ?", c.Queue, id, nonce)
			case t.Nonce == nonce:
				c.Won, c.Largest = append(c.Won, t), max(c.Largest, len(t.Payload))
				started, last = t.StartedAt, max(last, t.NextAttemptAt)
				delete(rows, taskKey{c.Queue, id}) // of two callers that ask for one task, the first wins it
			case t.State.Waiting() && (!t.Parked || !terms.LeaveParked):
				c.waiting[id] = t.Hint()
			}
		}
		slices.SortFunc(c.Won, func(a, b *task.Task) int {
			return cmp.Or(cmp.Compare(a.NextAttemptAt, b.NextAttemptAt), strings.Compare(a.ID, b.ID))
		})
	}
	if last > started {
		// A task was claimed before it was due, so the clock is read again to time its wait. After an error, the claim's time will do.
		roundedUp, _ := s.ReadNow(ctx)
		started = max(started, roundedUp-1)
	}
	for _, c := range claims {
		c.Now = started
	}
	return nil
}

// lease writes a nonce into the rows that may start, and reads all of them back. If the write fails, so does lease, unless it won some.
func (s *Store) lease(ctx context.Context, terms Terms, parts []sqldb.Part, nonce int64, share int) (map[taskKey]*task.Task, error) {
	now, paused, err := s.WriteGuards(ctx, parts[0].Queue)
	if err != nil {
		return nil, err
	}
	q := new(sqldb.Statement).Add("UPDATE "+s.ByID+" SET token = ?, attempts = attempts + 1, started_at = "+now+", lease_until = "+now+" + ?",
		nonce, terms.Lease.Milliseconds())
	q.WhereIn(parts).Add(" AND "+sqldb.UnfinishedSQL+" AND lease_until = 0 AND wake_at <= "+now+" + ?", terms.Lead.Milliseconds())
	if terms.LeaveParked {
		q.Add(" AND state <> ?", task.Parked)
	}
	q.Add(" AND COALESCE(OCTET_LENGTH(payload), 0) <= ? AND 0 = "+paused, share)
	_, writeErr := s.writeTasks(ctx, q, parts)
	if errors.Is(writeErr, sqldb.ErrLocked) && !s.Sharded() { // of several shards, the others may have committed
		return nil, writeErr
	}

	// The nonce finds the winners even if the update's reply was lost. A second
	// read is worth it, since the alternative is to wait out their leases.
	q = new(sqldb.Statement).Add("SELECT "+SummaryColumns+", CASE token WHEN ? THEN history END, CASE token WHEN ? THEN payload END FROM "+s.ByID, nonce, nonce)
	q.WhereIn(parts)
	rows, won := map[taskKey]*task.Task{}, false
	keep := func(t *task.Task) { rows[taskKey{t.Queue, t.ID}], won = t, won || t.Nonce == nonce }
	from := s.Main
	from.Partial = writeErr != nil // a shard may have gone down since the last probe
	if err = s.EachTask(ctx, from, q, keep); err != nil && writeErr == nil {
		from.Partial = true
		err = s.EachTask(ctx, from, q, keep)
	}
	if err == nil && !won {
		err = writeErr
	}
	return rows, err
}

// Sizes returns how many bytes each task has in some columns.
func (s *Store) Sizes(ctx context.Context, queue task.QueueNum, ids []string, columns ...string) (map[string]int, error) {
	sizes := map[string]int{}
	if len(ids) == 0 {
		return sizes, nil
	}
	q := new(sqldb.Statement).Add("SELECT id, 0")
	for _, name := range columns {
		q.Add(" + COALESCE(OCTET_LENGTH(" + name + "), 0)")
	}
	q.Add(" FROM "+s.ByID).WhereIDs(queue, ids)
	return sizes, s.Main.Query(ctx, q.String(), q.Args, func(rows *sql.Rows) error {
		var id string
		var size int
		err := rows.Scan(&id, &size)
		sizes[id] = size
		return err
	})
}

// Gate has the last word before a claim. It returns the ids that may be claimed,
// and hints for those that it holds back only because they are not due within lead.
type Gate func(ctx context.Context, queue task.QueueNum, ids []string, lead time.Duration) (open []string, early []task.Hint, err error)

// GateClaims makes every claim pass a gate. It must be called before the first.
func (s *Store) GateClaims(gate Gate) { s.gate = gate }

func openGate(_ context.Context, _ task.QueueNum, ids []string, _ time.Duration) ([]string, []task.Hint, error) {
	return ids, nil, nil
}
