package metrics

import (
	"context"
	"errors"
	"runtime"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/delayd/delayd/internal/store/catalog"
	"github.com/delayd/delayd/internal/store/report"
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// Store is what the gauges read.
type Store interface {
	Err() error
	Now() task.Millis
	Troubles(context.Context) ([]catalog.Trouble, error)
	Roster(context.Context) ([]catalog.Entry, error)
	Backlog(ctx context.Context, queue task.QueueNum, exact bool) (report.Backlog, error)
}

// AddGauges adds the gauges of a node's state. Their reads of the store end with ctx.
func (m *Metrics) AddGauges(ctx context.Context, version string, st Store, backendErr func() error) {
	gauge := func(name, help string, labels prometheus.Labels, isTrue func() bool) {
		promauto.With(m.Registry).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels}, func() float64 { return oneIf(isTrue()) })
	}
	gauge("delayd_build_info", "Always 1.", prometheus.Labels{"version": version, "go_version": runtime.Version()}, func() bool { return true })
	gauge("delayd_store_up", "Whether the store took the latest heartbeat write.", nil, func() bool { return st.Err() == nil })
	gauge("delayd_backend_up", "Whether the backend can wake tasks.", nil, func() bool { return backendErr() == nil })
	m.Registry.MustRegister(outageGauge{st, prometheus.NewDesc("delayd_store_outage", "1, with the cause, while delayd_store_up is 0.", []string{"cause"}, nil)})

	perQueue := func(name, help string) *prometheus.Desc {
		return prometheus.NewDesc(name, help, []string{"queue"}, nil)
	}
	m.Registry.MustRegister(&queueGauges{
		ctx: ctx, store: st,
		up:          prometheus.NewDesc("delayd_queue_gauges_up", "Whether every queue's gauges could be read from the store.", nil, nil),
		oldest:      perQueue("delayd_queue_oldest_overdue_seconds", "How long the oldest task that has not started has been due."),
		overdue:     perQueue("delayd_queue_overdue_tasks", "Tasks that are due and have not started. Counting stops at 100,000 new and 100,000 retrying."),
		dead:        perQueue("delayd_queue_dead_tasks", "DEAD tasks. Counting stops at 100,000."),
		paused:      perQueue("delayd_queue_paused", "Whether the queue is paused."),
		holding:     perQueue("delayd_queue_holding", "Whether the queue is keeping tasks back because its target is unavailable."),
		failing:     perQueue("delayd_queue_failing", "Whether attempts have failed for a minute, and none has succeeded."),
		unsupported: perQueue("delayd_queue_unsupported", "Whether this node leaves the queue alone because it does not understand its settings."),
	})
}

// AddShards adds the gauge of the shards that are down, which is 0 on any store but Vitess.
func (m *Metrics) AddShards(down func() int) {
	options := prometheus.GaugeOpts{Name: "delayd_store_shards_down", Help: "Shards of the task table that refused the latest heartbeat write."}
	promauto.With(m.Registry).NewGaugeFunc(options, func() float64 { return float64(down()) })
}

// outageGauge is apart from delayd_store_up, so that a change of cause does not restart that one's alerts.
type outageGauge struct {
	store Store
	desc  *prometheus.Desc
}

func (g outageGauge) Describe(out chan<- *prometheus.Desc) { out <- g.desc }

func (g outageGauge) Collect(out chan<- prometheus.Metric) {
	if outage, ok := errors.AsType[*sqldb.Outage](g.store.Err()); ok {
		out <- prometheus.MustNewConstMetric(g.desc, prometheus.GaugeValue, 1, outage.Cause.Name)
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
