package recipes

import (
	"context"
	"database/sql"
	"time"

	"github.com/delayd/delayd/inbox"
)

// NoticeQueue sends messages, but none at night.
const NoticeQueue = "notice"

// The hours, on the customer's clock, between which messages are sent.
const morning, evening = 8, 22

// Notice is the payload of NoticeQueue.
type Notice struct {
	Text string `json:"text"`
	Zone string `json:"zone"` // the customer's, such as Asia/Shanghai
}

// Notify handles NoticeQueue. It looks at the hour when the callback comes, and
// not when the task is scheduled, since a retry or a replay can come at any time.
func (s Shop) Notify(ctx context.Context, tx *sql.Tx, m inbox.Message) error {
	var notice Notice
	if err := m.Decode(&notice); err != nil {
		return err
	}
	zone, err := time.LoadLocation(notice.Zone)
	if err != nil {
		return inbox.Never(err)
	}
	now := s.Now().In(zone)
	year, month, day := now.Date()
	switch {
	case now.Hour() < morning:
		return inbox.SnoozeUntil(time.Date(year, month, day, morning, 0, 0, 0, zone))
	case now.Hour() >= evening:
		return inbox.SnoozeUntil(time.Date(year, month, day+1, morning, 0, 0, 0, zone))
	}
	return send(ctx, tx, notice.Text)
}
