package orders

import (
	"context"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/delayd/delayd/examples/shop/service"
)

const (
	maxSubmitsPerMinute = 50
	blockFor            = 10 * time.Minute
)

var errBlocked = service.Refuse(http.StatusTooManyRequests, "over %d submits in a minute; this user is blocked for %s", maxSubmitsPerMinute, blockFor)

// admit counts a submit, and refuses a user who makes too many.
func (s *Service) admit(ctx context.Context, user int64, now time.Time) error {
	var blocked bool
	err := s.DB.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM blocks WHERE user_id = ? AND until_ms > ?)`, user, now.UnixMilli()).Scan(&blocked)
	if err != nil {
		return err
	} else if blocked {
		return errBlocked
	}

	// Written before it is counted, so concurrent submits cannot overlook each other.
	nonce := rand.Int64() // it only tells apart two submits in one millisecond
	if _, err := s.DB.ExecContext(ctx, `INSERT INTO submits (user_id, at_ms, nonce) VALUES (?, ?, ?)`, user, now.UnixMilli(), nonce); err != nil {
		return err
	}
	since := now.Add(-time.Minute).UnixMilli()
	var recent, all int
	err = s.DB.QueryRowContext(ctx, `SELECT COUNT(CASE WHEN at_ms > ? THEN 1 END), COUNT(*) FROM submits WHERE user_id = ?`, since, user).Scan(&recent, &all)
	switch {
	case err != nil:
		return err
	case recent > maxSubmitsPerMinute:
		if _, err := s.DB.ExecContext(ctx, `REPLACE INTO blocks (user_id, until_ms) VALUES (?, ?)`, user, now.Add(blockFor).UnixMilli()); err != nil {
			return err
		}
		return errBlocked
	case all > recent:
		_, err = s.DB.ExecContext(ctx, `DELETE FROM submits WHERE user_id = ? AND at_ms <= ?`, user, since)
	}
	return err
}
