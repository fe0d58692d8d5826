package metrics

import (
	"context"
	"errors"
	"math/rand/v2"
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
	// deadFreshFor is how long the count of a sleeping queue's dead tasks is used again.
	deadFreshFor = time.Minute
	// Older than this, a reading would mislead.
	readingUsableFor = 3 * time.Minute
)

// Store is what the gauges read.
type Store interface {
	Err() error
	Roster(context.Context) ([]store.Entry, error)
	Backlog(ctx context.Context, queue task.QueueNum, exact bool) (store.Backlog, error)
}

// AddGauges adds the gauges of a node's state. Their reads of the store end with ctx.
func (m *Metrics) AddGauges(ctx context.Context, version string, st Store, backendErr func() error) {
	gauge := func(name, help string, labels prometheus.Labels, isTrue func() bool) {
		promauto.With(m.Registry).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels}, func() float64 { return oneIf(isTrue()) })
	}
	gauge("delayd_build_info", "Always 1.", prometheus.Labels{"version": version, "go_version": runtime.Version()}, func() bool { return true })
	gauge("delayd_store_up", "Whether the store took the latest probe's write.", nil, func() bool { return st.Err() == nil })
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
		unsupported: perQueue("delayd_queue_unsupported", "Whether this node leaves the queue alone because it does not understand its settings."),
	})
}

// AddShards adds the gauge of the shards that are down, which is 0 on any store but Vitess.
func (m *Metrics) AddShards(down func() int) {
	options := prometheus.GaugeOpts{Name: "delayd_store_shards_down", Help: "Shards of the task table that refused the latest probe's write."}
	promauto.With(m.Registry).NewGaugeFunc(options, func() float64 { return float64(down()) })
}

// outageGauge is apart from delayd_store_up, so that a change of cause does not restart that one's alerts.
type outageGauge struct {
	store Store
	desc  *prometheus.Desc
}

func (g outageGauge) Describe(out chan<- *prometheus.Desc) { out <- g.desc }

func (g outageGauge) Collect(out chan<- prometheus.Metric) {
	if outage, ok := errors.AsType[*store.Outage](g.store.Err()); ok {
		out <- prometheus.MustNewConstMetric(g.desc, prometheus.GaugeValue, 1, outage.Cause.Name)
	}
}

// queueGauges shows each queue's backlog. Every node shows the same figures.
type queueGauges struct {
	ctx                                                     context.Context
	store                                                   Store
	up, oldest, overdue, dead, paused, holding, unsupported *prometheus.Desc

	mu       sync.Mutex
	reading  chan struct{} // closed when the latest reading has ended
	busy     bool
	triedAt  time.Time
	listedAt time.Time                      // when the queues were last listed
	queues   map[task.QueueNum]queueReading // replaced whole, never changed
}

// queueReading is the latest figures of one queue. It is zero if there have been none.
type queueReading struct {
	at      time.Time
	figures []prometheus.Metric
	dead    int64
	sleptAt time.Time // when those were counted, if the queue was asleep then and has been since
}

func (g *queueGauges) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{g.up, g.oldest, g.overdue, g.dead, g.paused, g.holding, g.unsupported} {
		out <- desc
	}
}

func (g *queueGauges) Collect(out chan<- prometheus.Metric) {
	select {
	case <-g.refresh():
	case <-time.After(scrapeWait):
	}
	g.mu.Lock()
	queues, complete := g.queues, time.Since(g.listedAt) < readingUsableFor
	g.mu.Unlock()
	for _, reading := range queues {
		if time.Since(reading.at) >= readingUsableFor {
			complete = false
			continue
		}
		for _, figure := range reading.figures {
			out <- figure
		}
	}
	out <- prometheus.MustNewConstMetric(g.up, prometheus.GaugeValue, oneIf(complete))
}

// refresh starts a reading, unless one is under way or fresh.
func (g *queueGauges) refresh() <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.busy && time.Since(g.triedAt) >= readingFreshFor {
		g.busy, g.reading = true, make(chan struct{})
		previous := g.queues
		go func() {
			queues, err := g.read(previous)
			g.mu.Lock()
			defer g.mu.Unlock()
			g.busy, g.triedAt = false, time.Now()
			if err == nil {
				g.listedAt, g.queues = g.triedAt, queues
			}
			close(g.reading)
		}()
	}
	return g.reading
}

// read keeps the previous reading of a queue that cannot be read.
func (g *queueGauges) read(previous map[task.QueueNum]queueReading) (map[task.QueueNum]queueReading, error) {
	ctx, cancel := context.WithTimeout(g.ctx, readingTimeout)
	defer cancel()
	queues, err := g.store.Roster(ctx)
	if err != nil {
		return nil, err
	}
	// A queue that used up the time would otherwise cost those after it their turn, every time.
	rand.Shuffle(len(queues), func(i, j int) { queues[i], queues[j] = queues[j], queues[i] })
	readings := make(map[task.QueueNum]queueReading, len(queues))
	for _, q := range queues {
		var backlog store.Backlog
		reading, last := queueReading{at: time.Now()}, previous[q.Num]
		switch {
		case q.Asleep && !q.HasDead:
		case q.Asleep && time.Since(last.sleptAt) < deadFreshFor:
			backlog.Dead.N, reading.sleptAt = last.dead, last.sleptAt
		default:
			if backlog, err = g.store.Backlog(ctx, q.Num, false); err != nil {
				readings[q.Num] = last
				continue
			}
			if q.Asleep {
				reading.sleptAt = reading.at
			}
		}
		reading.dead = backlog.Dead.N
		for desc, value := range map[*prometheus.Desc]float64{
			g.oldest: backlog.OldestOverdue.Seconds(), g.overdue: float64(backlog.Overdue.N), g.dead: float64(backlog.Dead.N),
			g.paused: oneIf(q.Paused), g.holding: oneIf(backlog.Hold.Since != 0), g.unsupported: oneIf(q.Unsupported != ""),
		} {
			reading.figures = append(reading.figures, prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, q.Name))
		}
		readings[q.Num] = reading
	}
	return readings, nil
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
