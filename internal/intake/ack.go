package intake

import (
	"log/slog"

	"golang.org/x/time/rate"

	"github.com/delayd/delayd/internal/observe/tracing"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
)

// ackLogBudget keeps workers that fail thousands of tasks a second from flooding the log.
var ackLogBudget = rate.NewLimiter(10, 100)

// showAck gives an attempt that a worker has ended the metrics, span and log lines of a callback.
func (in *Intake) showAck(queue string, report task.Report, c store.Changed) {
	if in.OnAck != nil {
		in.OnAck(c.After)
	}
	t := c.Before
	report.Took = in.Store.Now().Sub(t.StartedAt)
	in.Metrics.Attempts.WithLabelValues(queue, report.Result.String()).Inc()
	in.Metrics.Duration.WithLabelValues(queue).Observe(report.Took.Seconds())
	ctx := tracing.EndLease(queue, t, report)

	level := slog.LevelDebug
	if report.Error != "" && ackLogBudget.Allow() {
		level = slog.LevelWarn
	}
	if in.Log.Enabled(ctx, level) {
		attrs := []any{"queue", queue, "id", t.ID, "attempt", t.Attempts, "result", report.Result.String(), "took", report.Took}
		if report.Error != "" {
			attrs = append(attrs, "error", report.Error)
		}
		if id := tracing.ID(ctx); id != "" {
			attrs = append(attrs, "trace_id", id)
		}
		in.Log.Log(ctx, level, "attempt", attrs...)
	}
	if c.After.State == task.Dead && ackLogBudget.Allow() {
		in.Log.Error("task is dead", "queue", queue, "id", t.ID, "attempts", t.Attempts, "error", report.Error)
	}
}
