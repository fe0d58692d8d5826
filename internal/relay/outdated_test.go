package relay

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv"
)

func TestARowIsRefusedIfItsTasksCancelMayBeForgotten(t *testing.T) {
	retry := func(f *fixture, r *Relay) {
		_, err := r.Outbox.Retry(f.Context(), "")
		require.NoError(f, err)
	}
	clearByHand := func(f *fixture, _ *Relay) { f.exec(`UPDATE delayd_outbox SET error = NULL`) }
	for name, c := range map[string]struct {
		op                       string
		age, queueAge, retention time.Duration
		release                  func(*fixture, *Relay)
		relayWasDown, refused    bool
	}{
		"a retried schedule":                 {op: opSchedule, age: time.Minute, queueAge: task.Day, retention: time.Second, release: retry, refused: true},
		"a replace that was cleared by hand": {op: opReplace, age: 2 * task.Day, queueAge: 9 * task.Day, retention: task.Day, release: clearByHand, refused: true},
		"not within the retention":           {op: opSchedule, age: time.Hour, queueAge: 9 * task.Day, retention: task.Day, release: retry},
		"not if the queue is new":            {op: opSchedule, age: 2 * task.Day, retention: task.Day, release: retry},
		"not a cancel":                       {op: opCancel, age: 2 * task.Day, queueAge: 9 * task.Day, retention: task.Day, release: retry},
		"not after a slow commit":            {op: opSchedule, age: time.Minute, queueAge: task.Day, retention: time.Second, release: clearByHand},
		"not if retention has waited for it": {op: opSchedule, age: 2 * task.Day, queueAge: 9 * task.Day, retention: task.Day, release: clearByHand, relayWasDown: true},
	} {
		t.Run(name, func(t *testing.T) {
			storeURL := testenv.SQLite(t)
			f := newFixtureOn(t, testenv.SQLite(t), storeURL)
			_, err := f.store.PutQueue(t.Context(), "q", func(*queue.Settings) (queue.Settings, error) { return queue.Settings{Retention: c.retention}, nil })
			require.NoError(t, err)
			_, err = testenv.OpenApplication(t, storeURL, "", "SELECT 1").Exec(`UPDATE delayd_queues SET created_at = created_at - ?`, c.queueAge.Milliseconds())
			require.NoError(t, err)
			f.write(c.op, "paid", 1)
			f.exec(`UPDATE delayd_outbox SET error = 'refused', created_at_ms = created_at_ms - ?`, c.age.Milliseconds())
			r := f.relay()
			if !c.relayWasDown {
				f.drain(r)
			}
			r.record(t.Context())

			c.release(f, r)
			f.drain(r)
			_, err = f.store.Get(t.Context(), "q", "paid")
			if c.refused {
				assert.Equal(t, task.TaskNotFound, task.ReasonOf(err))
				assert.Contains(t, f.left()["paid"], "may have been cancelled")
			} else {
				assert.NoError(t, err)
				assert.Empty(t, f.left())
			}
		})
	}
}
