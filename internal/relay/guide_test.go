package relay

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv"
)

func TestTheSQLOfTheIntegrationGuide(t *testing.T) {
	guide, err := os.ReadFile("../../docs/integration.md")
	require.NoError(t, err)
	blocks := regexp.MustCompile("(?s)```sql\n(.*?)```").FindAllStringSubmatch(string(guide), -1)
	require.Len(t, blocks, 3)

	testenv.EachServer(t, func(t *testing.T, url string) {
		f := newFixture(t, url)
		f.putQueue("order-timeout")
		f.app.SetMaxOpenConns(1)
		f.exec(testenv.Either(url, `SET time_zone = '+08:00'`, `SET TIME ZONE 8`))
		f.exec(`CREATE TABLE orders (id BIGINT PRIMARY KEY, state VARCHAR(16), created_at ` + testenv.Either(url, `DATETIME(3))`, `TIMESTAMPTZ)`))
		before := time.Now().Add(-time.Millisecond)
		f.exec(`INSERT INTO orders VALUES (1, 'unpaid', CURRENT_TIMESTAMP(3) - INTERVAL '10' MINUTE), (2, 'unpaid', CURRENT_TIMESTAMP(3) - INTERVAL '1' DAY),
			(3, 'paid', CURRENT_TIMESTAMP(3)), (1001, 'unpaid', CURRENT_TIMESTAMP(3))`)
		r, migration := f.relay(), testenv.Either(url, blocks[1], blocks[2])
		for _, block := range [][]string{blocks[0], migration, migration} { // the migration is safe to repeat
			for statement := range strings.SplitSeq(strings.TrimSuffix(strings.TrimSpace(block[1]), ";"), ";") {
				f.exec(statement)
				f.drain(r)
			}
		}
		assert.Empty(t, f.left())

		for id, wait := range map[string]time.Duration{"order-1": 20 * time.Minute, "order-2": 0} {
			stored, err := f.store.Get(t.Context(), "order-timeout", id)
			require.NoError(t, err)
			assert.WithinRange(t, stored.DueAt.Time(), before.Add(wait), time.Now().Add(wait+2*time.Millisecond), id)
		}
		paid, err := f.store.Get(t.Context(), "order-timeout", "order-1001")
		require.NoError(t, err)
		assert.Equal(t, task.Cancelled, paid.State)
		_, err = f.store.Get(t.Context(), "order-timeout", "order-3")
		assert.Equal(t, task.TaskNotFound, task.ReasonOf(err))
	})
}
