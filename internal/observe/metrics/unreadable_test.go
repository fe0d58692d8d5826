package metrics

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/store/catalog"
	"github.com/delayd/delayd/internal/store/report"
	"github.com/delayd/delayd/internal/task"
)

// firstUnreadable fails the reads of one queue only, which no real server does on demand.
type firstUnreadable struct{ untroubled }

func (firstUnreadable) Roster(context.Context) ([]catalog.Entry, error) {
	return []catalog.Entry{{Queue: &queue.Queue{Num: 1, Name: "unreadable"}}, {Queue: &queue.Queue{Num: 2, Name: "orders"}}}, nil
}

func (firstUnreadable) Backlog(_ context.Context, queue task.QueueNum, _ bool) (report.Backlog, error) {
	if queue == 1 {
		return report.Backlog{}, errors.New("unreadable")
	}
	return report.Backlog{Dead: report.Count{N: 7}}, nil
}

func TestAQueueThatCannotBeReadHidesNoOther(t *testing.T) {
	m, st := New(), firstUnreadable{}
	m.AddGauges(t.Context(), "test", st, st.Err)
	families, err := m.Registry.Gather()
	require.NoError(t, err)
	gauges := map[string][]float64{}
	for _, family := range families {
		for _, metric := range family.Metric {
			gauges[family.GetName()] = append(gauges[family.GetName()], metric.GetGauge().GetValue())
		}
	}
	require.Equal(t, []float64{7}, gauges["delayd_queue_dead_tasks"])
	require.Equal(t, []float64{0}, gauges["delayd_queue_gauges_up"])
}
