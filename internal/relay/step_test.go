package relay

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
)

func TestADelayIsWholeWhenTheStoresClockStepsDuringTheRead(t *testing.T) {
	f := newFixture(t, testenv.SQLite(t))
	r, began := f.relay(), time.Now()
	require.NoError(t, f.store.SkipClock(24*time.Hour, func() error { return nil }))
	written := f.store.Now()
	f.exec(`INSERT INTO delayd_outbox (op, queue, task_id, delay_ms) VALUES ('schedule', 'q', 'a', ?)`, hourMS)
	rows, outboxNow, err := r.Outbox.read(t.Context(), 1)
	require.NoError(t, err)
	r.parse(rows, began, outboxNow)
	require.WithinDuration(t, written.Time().Add(time.Hour), rows[0].When.At.Time(), time.Minute)
}
