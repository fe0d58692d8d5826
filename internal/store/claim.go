package store

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/task"
)

// Claim starts an attempt at each of the tasks that is waiting and, by the
// store's clock, due. It returns those that it won, in due order, and fresh
// hints for those that are waiting still.
//
// A claim writes only fixed-size columns outside the wake index, which makes it
// an update in place.
func (s *Store) Claim(ctx context.Context, queue task.QueueNum, ids []string, lease time.Duration) (won []*task.Task, early []task.Hint, err error) {
	token := newToken()
	q := new(statement).add("UPDATE "+s.byID+" SET token = ?, attempts = attempts + 1, started_at = "+s.now+", lease_until = "+s.now+" + ?",
		token, lease.Milliseconds())
	q.whereIDs(queue, ids).add(" AND state IN (?, ?) AND lease_until = 0 AND wake_at <= "+s.now, task.Scheduled, task.Retrying)
	_, claimErr := s.main.exec(ctx, q.String(), q.args...)

	// The token finds the winners even if the update's reply was lost. A second
	// read is worth it, since the alternative is to wait out their leases.
	const columns = summaryColumns + ", CASE token WHEN ? THEN history END, CASE token WHEN ? THEN payload END"
	rows, err := s.read(ctx, queue, ids, columns, token, token)
	if err != nil && claimErr == nil {
		rows, err = s.read(ctx, queue, ids, columns, token, token)
	}
	if err != nil {
		return nil, nil, err
	}
	for _, t := range rows {
		if t.Token == token {
			won = append(won, t)
		} else if t.State.Waiting() {
			early = append(early, t.Hint())
		}
	}
	if claimErr != nil && len(won) == 0 {
		return nil, nil, claimErr
	}
	slices.SortFunc(won, func(a, b *task.Task) int {
		return cmp.Or(cmp.Compare(a.NextAttemptAt, b.NextAttemptAt), strings.Compare(a.ID, b.ID))
	})
	return won, early, nil
}
