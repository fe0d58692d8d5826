package inbox_test

import (
	"context"
	"database/sql"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/inbox"
	"github.com/delayd/delayd/internal/testenv"
)

func onBothServers(t *testing.T, test func(*testing.T, receiver)) {
	t.Run("mysql", func(t *testing.T) { test(t, newReceiver(t, testenv.MySQL(t))) })
	t.Run("mariadb", func(t *testing.T) { test(t, newReceiver(t, testenv.MariaDB(t))) })
}

const insertKey = `INSERT INTO delayd_inbox VALUES ('', ?, 0)`

// holdKey returns an open transaction that has recorded the key.
func (r receiver) holdKey(t *testing.T, key string) *sql.Tx {
	holder, err := r.db.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	_, err = holder.Exec(insertKey, key)
	require.NoError(t, err)
	return holder
}

// loseADeadlock makes the server roll back tx, which holds the key. It picks the transaction that has written less.
func (r receiver) loseADeadlock(t *testing.T, tx *sql.Tx, key string) {
	rival := r.holdKey(t, "rival")
	_, err := rival.Exec(`INSERT INTO effects VALUES ('')` + strings.Repeat(`, ('')`, 100))
	require.NoError(t, err)
	var waiting sync.WaitGroup
	waiting.Go(func() {
		_, err := rival.Exec(insertKey, key)
		assert.NoError(t, err)
		assert.NoError(t, rival.Rollback())
	})
	_, err = tx.Exec(insertKey, "rival")
	require.ErrorContains(t, err, "1213")
	waiting.Wait()
}

func TestASwallowedDeadlockIsNoSuccess(t *testing.T) {
	onBothServers(t, func(t *testing.T, r receiver) {
		reply := r.post("key", func(_ context.Context, tx *sql.Tx, m inbox.Message) error {
			r.loseADeadlock(t, tx, m.Key)
			return nil
		})
		assert.Equal(t, http.StatusInternalServerError, reply.Code)
		assert.Contains(t, reply.Body.String(), "rolled back while the handler ran")

		assert.Empty(t, postBatch(t, r.BatchHandler(func(ctx context.Context, tx *sql.Tx, messages []inbox.Message) error {
			if len(messages) == 1 {
				return verdicts{}.many(ctx, tx, messages)
			}
			r.loseADeadlock(t, tx, messages[0].Key)
			return nil
		}), numbered(2)))
		r.assertEffects(t, 2)
	})
}

func TestASwallowedErrorOnPostgresIsNoSuccess(t *testing.T) {
	r := newReceiver(t, testenv.Postgres(t))
	assert.Len(t, postBatch(t, r.BatchHandler(func(ctx context.Context, tx *sql.Tx, messages []inbox.Message) error {
		first := messages[0].Key
		assert.NoError(t, verdicts{}.many(ctx, tx, messages))
		if first == "key0" {
			_, err := tx.Exec(`SELECT 1 / 0`) // any error aborts the transaction
			assert.Error(t, err)
		}
		return nil
	}), numbered(4)), 1)
	r.assertEffects(t, 3)
}

func TestAKeyThatIsNotYetCommittedDoesNotPassForDone(t *testing.T) {
	onBothServers(t, func(t *testing.T, r receiver) {
		handler := r.BatchHandler(verdicts{}.many)
		assert.Empty(t, postBatch(t, handler, []string{"a"}))
		holder := r.holdKey(t, "b")
		r.db.SetMaxOpenConns(2) // the holder's, and the one that the batch gets
		_, err := r.db.Exec(`SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED`)
		require.NoError(t, err)

		var callback sync.WaitGroup
		callback.Go(func() { assert.Empty(t, postBatch(t, handler, []string{"a", "b", "c"})) })
		assert.Eventually(t, func() bool {
			var waiting bool
			err := holder.QueryRow(`SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'SELECT idempotency_key%'`).Scan(&waiting)
			return err == nil && waiting
		}, 30*time.Second, 5*time.Millisecond, "the batch waits for the key")
		assert.NoError(t, holder.Rollback())
		callback.Wait()
		r.assertEffects(t, 3)
	})
}
