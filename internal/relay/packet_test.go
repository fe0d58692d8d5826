package relay

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv"
)

func TestEveryStatementFitsTheServersPacket(t *testing.T) {
	t.Parallel()
	server := testenv.StartMySQL(t, "--max-allowed-packet=4M", "--skip-log-bin", "--innodb-flush-log-at-trx-commit=0")
	admin := testenv.OpenApplication(t, server.URL, "DO 1", "")
	// The driver prepares a statement that is too large to send whole, which saves only some of them.
	prepared := func() (count int) {
		require.NoError(t, admin.QueryRow("SHOW GLOBAL STATUS LIKE 'Com_stmt_prepare'").Scan(new(string), &count))
		return count
	}

	t.Run("payloads and histories, in the store", func(t *testing.T) {
		f := newFixtureOn(t, testenv.SQLite(t), server.URL)
		before := prepared()
		for _, size := range []int{task.MaxPayload, 8 << 10} {
			payload := bytes.Repeat([]byte{0}, size) // each byte is escaped into two
			f.exec(`INSERT INTO delayd_outbox (op, queue, task_id, delay_ms, payload)
				WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < ?) SELECT 'schedule', 'q', ? || i, 0, ? FROM n`,
				5<<20/size, fmt.Sprint(size, "-"), payload)
			f.drain(f.relay())
			require.Empty(t, f.left())
			assert.Equal(t, payload, f.task(fmt.Sprint(size, "-", 5<<20/size)).Payload)
		}

		var failures []store.Change
		for i := range 300 {
			failures = append(failures, store.Change{ID: fmt.Sprint(8<<10, "-", i), Apply: func(failed *task.Task, by task.Cause) (bool, error) {
				for range 20 {
					failed.Conclude(task.Report{Result: task.Failed, Reply: strings.Repeat(`"`, 256), Error: strings.Repeat(`\`, 256)}, task.Retry{}, by.At)
				}
				return true, nil
			}})
		}
		_, err := f.store.Change(t.Context(), "q", failures)
		require.NoError(t, err)
		assert.Len(t, f.task("8192-299").History, 20)
		assert.Equal(t, before, prepared())
	})

	t.Run("errors, in the outbox", func(t *testing.T) {
		_, err := admin.Exec("SET GLOBAL max_allowed_packet = 32768")
		require.NoError(t, err)
		f := newFixture(t, server.URL)
		f.writeMany("nowhere", batchRows)
		before := prepared()
		f.drain(f.relay())
		assert.Equal(t, before, prepared())
		assert.Contains(t, f.left()["499"], "nowhere")
	})
}
