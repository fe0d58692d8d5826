package report

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/internal/testenv/storetest"
)

func TestAChartSaysWhereItStopped(t *testing.T) {
	testenv.EachStore(t, func(t *testing.T, url string) {
		t.Parallel()
		s, q := storetest.Open(t, url, "q")
		_, err := storetest.Schedule(t.Context(), s, "q", []task.Spec{{ID: "a", When: task.When{Delay: time.Minute}}})
		require.NoError(t, err)
		for limit, capped := range map[int64]bool{1: true, 2: false} {
			chart, err := Reader{s}.chart(t.Context(), []task.QueueNum{q.Num}, s.Now(), limit)
			require.NoError(t, err)
			assert.Equal(t, capped, chart.ChartCapped)
		}
	})
}
