package intake

import (
	"github.com/delayd/delayd/internal/observe/attemptlog"
	"github.com/delayd/delayd/internal/observe/tracing"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
)

var ackLogBudget = attemptlog.NewBudget()

// showAck gives an attempt that a worker has ended the metrics, span and log lines of a callback.
func (in *Intake) showAck(queue string, report task.Report, c store.Changed) {
	if in.OnAck != nil {
		in.OnAck(c.After)
	}
	t := c.Before
	report.Took = in.Store.Now().Sub(t.StartedAt)
	in.Metrics.Attempts.WithLabelValues(queue, report.Result.String()).Inc()
	in.Metrics.Duration.WithLabelValues(queue).Observe(report.Took.Seconds())
	log := attemptlog.Log{Logger: in.Log.With("queue", queue), Budget: ackLogBudget}
	log.Attempt(tracing.EndLease(queue, t, report), t, report)
	log.Recorded(c.After)
}
