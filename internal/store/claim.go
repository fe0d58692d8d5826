package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/task"
)

// ClaimBytes bounds the payloads of one claim, so that they arrive well within its deadline.
// They then also fit a reply to a worker, of which gRPC takes 4 MiB.
const ClaimBytes = 3 << 20

// Claimed is the result of a claim. A task that is in none of the lists is
// running, finished, gone, locked by another session, or waiting for its schedule to catch up.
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

// Claim starts an attempt at each of the tasks that is waiting and, by the
// store's clock, due within lead, unless their queue is paused.
//
// A claim writes only fixed-size columns outside the wake index, which makes it
// an update in place.
func (s *Store) Claim(ctx context.Context, queue task.QueueNum, ids []string, lease, lead time.Duration) (Claimed, error) {
	ids, err := s.caughtUp(ctx, queue, ids)
	if err == nil {
		ids, err = s.unlocked(ctx, queue, ids)
	}
	if len(ids) == 0 {
		return Claimed{}, err
	}
	now, paused, err := s.writeGuards(ctx, queue)
	if err != nil {
		return Claimed{}, err
	}
	token, share := newToken(), ClaimBytes/len(ids)
	q := new(statement).add("UPDATE "+s.byID+" SET token = ?, attempts = attempts + 1, started_at = "+now+", lease_until = "+now+" + ?",
		token, lease.Milliseconds())
	q.whereIDs(queue, ids).add(" AND state IN (?, ?) AND lease_until = 0 AND wake_at <= "+now+" + ?", task.Scheduled, task.Retrying, lead.Milliseconds())
	q.add(" AND COALESCE(OCTET_LENGTH(payload), 0) <= ?", share)
	q.add(" AND 0 = " + paused)
	_, claimErr := s.writeTasks(ctx, queue, q)
	if errors.Is(claimErr, errLocked) && s.shards == nil { // of several shards, the others may have committed
		return Claimed{}, claimErr
	}

	// The token finds the winners even if the update's reply was lost. A second
	// read is worth it, since the alternative is to wait out their leases.
	const columns = summaryColumns + ", CASE token WHEN ? THEN history END, CASE token WHEN ? THEN payload END"
	from := s.main
	from.partial = claimErr != nil // a shard may have gone down since the last probe
	rows, err := s.readIn(ctx, from, queue, ids, columns, token, token)
	if err != nil && claimErr == nil {
		from.partial = true
		rows, err = s.readIn(ctx, from, queue, ids, columns, token, token)
	}
	if err != nil {
		return Claimed{}, err
	}
	var c Claimed
	var waiting []string
	for _, t := range rows {
		switch {
		case t.Unsupported != "":
			// Left as it was, for a node that understands it. If this fails, the lease runs out.
			_, _ = s.main.exec(ctx, "UPDATE "+s.tasks+" SET attempts = attempts - 1, started_at = 0, lease_until = 0 "+
				"WHERE queue_num = ? AND id = ? AND token = ?", queue, t.ID, token)
		case t.Token == token:
			c.Won, c.Largest = append(c.Won, t), max(c.Largest, len(t.Payload))
		case t.State.Waiting():
			waiting = append(waiting, t.ID)
		}
	}
	if claimErr != nil && len(c.Won) == 0 {
		return Claimed{}, claimErr
	}
	slices.SortFunc(c.Won, func(a, b *task.Task) int {
		return cmp.Or(cmp.Compare(a.NextAttemptAt, b.NextAttemptAt), strings.Compare(a.ID, b.ID))
	})

	if len(c.Won) > 0 {
		c.Now = c.Won[0].StartedAt
	}
	if len(c.Won) > 0 && c.Won[len(c.Won)-1].NextAttemptAt > c.Now {
		// The claim's own time is a commit old by now. If this fails, that will do.
		roundedUp, _ := s.readNow(ctx)
		c.Now = max(c.Now, roundedUp-1)
	}

	// If the sizes cannot be read, the tasks count as early, and so are woken again.
	sizes, _ := s.payloadSizes(ctx, queue, waiting)
	for _, id := range waiting {
		if sizes[id] > share {
			c.Large, c.Largest = append(c.Large, rows[id].Hint()), max(c.Largest, sizes[id])
		} else {
			c.Early = append(c.Early, rows[id].Hint())
		}
	}
	return c, nil
}

func (s *Store) payloadSizes(ctx context.Context, queue task.QueueNum, ids []string) (map[string]int, error) {
	sizes := map[string]int{}
	if len(ids) == 0 {
		return sizes, nil
	}
	q := new(statement).add("SELECT id, COALESCE(OCTET_LENGTH(payload), 0) FROM "+s.byID).whereIDs(queue, ids)
	return sizes, s.main.query(ctx, q.String(), q.args, func(rows *sql.Rows) error {
		var id string
		var size int
		err := rows.Scan(&id, &size)
		sizes[id] = size
		return err
	})
}
