package metrics

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
)

const (
	// However many scrape, the store is read at most this often, and never unasked.
	readingFreshFor = 5 * time.Second
	// A scrape waits this long for a reading, and then shows the one before.
	scrapeWait     = 2 * time.Second
	readingTimeout = 30 * time.Second
	// Older than this, a reading would mislead.
	readingUsableFor = 3 * time.Minute
)

// Store is what the gauges read.
type Store interface {
	Err() error
	Queues(context.Context) ([]*task.Queue, error)
	Backlog(ctx context.Context, queue task.QueueNum, exact bool) (store.Backlog, error)
}

// AddGauges adds the gauges of a node's state. Their reads of the store end with ctx.
func (m *Metrics) AddGauges(ctx context.Context, version string, st Store, backendErr func() error) {
	gauge := func(name, help string, labels prometheus.Labels, isTrue func() bool) {
		promauto.With(m.Registry).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels}, func() float64 { return oneIf(isTrue()) })
	}
	gauge("delayd_build_info", "Always 1.", prometheus.Labels{"version": version, "go_version": runtime.Version()}, func() bool { return true })
	gauge("delayd_store_up", "Whether the store answered the latest probe.", nil, func() bool { return st.Err() == nil })
	gauge("delayd_backend_up", "Whether the backend can wake tasks.", nil, func() bool { return backendErr() == nil })

	perQueue := func(name, help string) *prometheus.Desc {
		return prometheus.NewDesc(name, help, []string{"queue"}, nil)
	}
	m.Registry.MustRegister(&queueGauges{
		ctx: ctx, store: st,
		up:      prometheus.NewDesc("delayd_queue_gauges_up", "Whether the queues' gauges could be read from the store.", nil, nil),
		oldest:  perQueue("delayd_queue_oldest_overdue_seconds", "How long the oldest task that has not started has been due."),
		overdue: perQueue("delayd_queue_overdue_tasks", "Tasks that are due and have not started. Counting stops at 100,000 new and 100,000 retrying."),
		dead:    perQueue("delayd_queue_dead_tasks", "DEAD tasks. Counting stops at 100,000."),
		paused:  perQueue("delayd_queue_paused", "Whether the queue is paused."),
		holding: perQueue("delayd_queue_holding", "Whether the queue is keeping tasks back because its target is unavailable."),
	})
}

// queueGauges shows each queue's backlog. Every node shows the same figures.
type queueGauges struct {
	ctx                                        context.Context
	store                                      Store
	up, oldest, overdue, dead, paused, holding *prometheus.Desc

	mu      sync.Mutex
	reading chan struct{} // closed when the latest reading has ended
	busy    bool
	triedAt time.Time
	readAt  time.Time // of the figures
	figures []prometheus.Metric
}

func (g *queueGauges) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{g.up, g.oldest, g.overdue, g.dead, g.paused, g.holding} {
		out <- desc
	}
}

func (g *queueGauges) Collect(out chan<- prometheus.Metric) {
	select {
	case <-g.refresh():
	case <-time.After(scrapeWait):
	}
	g.mu.Lock()
	figures, usable := g.figures, time.Since(g.readAt) < readingUsableFor
	g.mu.Unlock()
	out <- prometheus.MustNewConstMetric(g.up, prometheus.GaugeValue, oneIf(usable))
	if usable {
		for _, figure := range figures {
			out <- figure
		}
	}
}

// refresh starts a reading, unless one is under way or fresh.
func (g *queueGauges) refresh() <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.busy && time.Since(g.triedAt) >= readingFreshFor {
		g.busy, g.reading = true, make(chan struct{})
		go func() {
			figures, err := g.read()
			g.mu.Lock()
			defer g.mu.Unlock()
			if g.busy, g.triedAt = false, time.Now(); err == nil {
				g.readAt, g.figures = g.triedAt, figures
			}
			close(g.reading)
		}()
	}
	return g.reading
}

func (g *queueGauges) read() (figures []prometheus.Metric, err error) {
	ctx, cancel := context.WithTimeout(g.ctx, readingTimeout)
	defer cancel()
	queues, err := g.store.Queues(ctx)
	if err != nil {
		return nil, err
	}
	for _, q := range queues {
		backlog, err := g.store.Backlog(ctx, q.Num, false)
		if err != nil {
			return nil, err
		}
		for desc, value := range map[*prometheus.Desc]float64{
			g.oldest: backlog.OldestOverdue.Seconds(), g.overdue: float64(backlog.Overdue.N), g.dead: float64(backlog.Dead.N),
			g.paused: oneIf(q.Paused), g.holding: oneIf(backlog.Hold.Since != 0),
		} {
			figures = append(figures, prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, q.Name))
		}
	}
	return figures, nil
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
