package metrics

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/store/catalog"
	"github.com/delayd/delayd/internal/store/report"
	"github.com/delayd/delayd/internal/task"
)

// timedStore lets the cache be tested on a virtual clock. test/ops checks the figures on a real node.
type timedStore struct {
	untroubled
	reads atomic.Int64
	hangs atomic.Bool
}

type untroubled struct{}

func (untroubled) Err() error { return nil }

func (untroubled) Now() task.Millis { return 0 }

func (untroubled) Troubles(context.Context) ([]catalog.Trouble, error) { return nil, nil }

func (*timedStore) Roster(context.Context) ([]catalog.Entry, error) {
	return []catalog.Entry{{Queue: &queue.Queue{Name: "orders"}}}, nil
}

func (s *timedStore) Backlog(ctx context.Context, _ task.QueueNum, _ bool) (report.Backlog, error) {
	n := s.reads.Add(1)
	if s.hangs.Load() {
		<-ctx.Done()
	}
	return report.Backlog{Dead: report.Count{N: n}}, ctx.Err()
}

func TestScrapesShareAReadingAndOutliveAHungStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, st := New(), &timedStore{}
		m.AddGauges(t.Context(), "test", st, st.Err)
		scrape := func() map[string]float64 {
			began := time.Now()
			families, err := m.Registry.Gather()
			require.NoError(t, err)
			require.LessOrEqual(t, time.Since(began), scrapeWait)
			gauges := map[string]float64{}
			for _, family := range families {
				gauges[family.GetName()] = family.Metric[0].GetGauge().GetValue()
			}
			return gauges
		}
		const dead, up = "delayd_queue_dead_tasks", "delayd_queue_gauges_up"

		time.Sleep(time.Hour)
		require.Zero(t, st.reads.Load(), "nobody has asked")
		require.Equal(t, 1.0, scrape()[dead])
		require.Equal(t, 1.0, scrape()[dead])
		time.Sleep(readingFreshFor)
		require.Equal(t, 2.0, scrape()[dead])

		st.hangs.Store(true)
		time.Sleep(readingFreshFor)
		for range 5 {
			require.Equal(t, 2.0, scrape()[dead], "the previous reading stands in")
		}
		require.EqualValues(t, 3, st.reads.Load(), "readings do not pile up")
		time.Sleep(readingTimeout)
		require.Equal(t, 2.0, scrape()[dead], "one failure does not reset an alert's timer")
		time.Sleep(readingUsableFor)
		gauges := scrape()
		require.NotContains(t, gauges, dead)
		require.Zero(t, gauges[up])

		st.hangs.Store(false)
		time.Sleep(readingTimeout + readingFreshFor)
		require.Equal(t, 1.0, scrape()[up])
	})
}
