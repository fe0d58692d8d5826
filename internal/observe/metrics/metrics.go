// Package metrics defines what /metrics shows. Labels are names of queues and outboxes, and
// closed sets of words, never anything from a task.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Metrics is one node's counters.
type Metrics struct {
	Registry *prometheus.Registry

	Calls    *prometheus.CounterVec   // method, code
	Refused  *prometheus.CounterVec   // reason
	Accepted *prometheus.CounterVec   // queue
	Cancels  *prometheus.CounterVec   // queue, outcome
	Wakeups  *prometheus.CounterVec   // queue, source
	Attempts *prometheus.CounterVec   // queue, result
	Lateness *prometheus.HistogramVec // queue
	Duration *prometheus.HistogramVec // queue

	TasksRefused     *prometheus.CounterVec // reason
	ConcurrencyLimit *prometheus.GaugeVec   // queue

	Pullers     *prometheus.GaugeVec   // queue
	Occurrences *prometheus.CounterVec // queue, event
	CatchUps    *prometheus.CounterVec // queue

	ScheduleFailures *prometheus.CounterVec // queue

	OutboxRows *prometheus.CounterVec // outbox, result
	OutboxLag  *prometheus.GaugeVec   // outbox
}

// New returns metrics in a registry of their own.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string) *prometheus.HistogramVec {
		buckets := []float64{.002, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 1800}
		return promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, []string{"queue"})
	}
	tasksRefused := counter("delayd_tasks_refused_total", "Schedule calls, and items of their batches, that were refused, by reason.", "reason")
	// A series that starts at zero lets Prometheus see its first increase.
	for _, reason := range []string{"invalid_argument", "limit_exceeded", "queue_not_found", "payload_conflict", "unauthenticated", "permission_denied", "overloaded"} {
		tasksRefused.WithLabelValues(reason)
	}
	return &Metrics{
		Registry: registry,
		Calls:    counter("delayd_calls_total", "Admitted API calls over gRPC and REST, by gRPC code.", "method", "code"),
		Refused:  counter("delayd_calls_refused_total", "API calls turned away for their token, role or certificate, or for lack of memory, by reason.", "reason"),
		Accepted: counter("delayd_tasks_accepted_total", "Tasks created.", "queue"),
		Cancels:  counter("delayd_cancels_total", "Cancels, by outcome.", "queue", "outcome"),
		Wakeups:  counter("delayd_wakeups_total", "Claims, by what caused them: backend, backlog or sweep.", "queue", "source"),
		Attempts: counter("delayd_attempts_total", "Attempts ended, by result.", "queue", "result"),
		Lateness: histogram("delayd_attempt_lateness_seconds", "From an attempt's due time until it was sent."),
		Duration: histogram("delayd_attempt_duration_seconds", "From sending an attempt until its reply."),

		TasksRefused: tasksRefused,
		ConcurrencyLimit: promauto.With(registry).NewGaugeVec(prometheus.GaugeOpts{
			Name: "delayd_concurrency_limit", Help: "Requests that this node lets be in flight: max_concurrency, or fewer if the receiver cannot serve so many.",
		}, []string{"queue"}),

		Pullers: promauto.With(registry).NewGaugeVec(prometheus.GaugeOpts{
			Name: "delayd_leases_waiting", Help: "Lease calls that are waiting on this node for a pull queue's tasks.",
		}, []string{"queue"}),
		Occurrences: counter("delayd_occurrences_total", "Tasks of recurring schedules, by event: made, withdrawn, or skipped for an overlap.", "queue", "event"),
		CatchUps:    counter("delayd_schedule_catch_ups_total", "Times that a recurring schedule was found to have missed occurrences.", "queue"),

		ScheduleFailures: counter("delayd_schedule_failures_total", "Times that the work on a recurring schedule failed, and was left to be done again.", "queue"),

		OutboxRows: counter("delayd_outbox_rows_total", "Outbox rows, by result: applied, unchanged or refused.", "outbox", "result"),
		OutboxLag: promauto.With(registry).NewGaugeVec(prometheus.GaugeOpts{
			Name: "delayd_outbox_lag_seconds", Help: "Age of the oldest row in the latest batch. It grows while the outbox cannot be read.",
		}, []string{"outbox"}),
	}
}

// Forget removes a deleted queue's series.
func (m *Metrics) Forget(queue string) {
	for _, vec := range []*prometheus.MetricVec{
		m.Accepted.MetricVec, m.Cancels.MetricVec, m.Wakeups.MetricVec, m.Attempts.MetricVec, m.Lateness.MetricVec, m.Duration.MetricVec,
		m.ConcurrencyLimit.MetricVec, m.Pullers.MetricVec,
		m.Occurrences.MetricVec, m.CatchUps.MetricVec, m.ScheduleFailures.MetricVec,
	} {
		vec.DeletePartialMatch(prometheus.Labels{"queue": queue})
	}
}
