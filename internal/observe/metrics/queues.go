package metrics

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/internal/store/catalog"
	"github.com/delayd/delayd/internal/store/report"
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
	// readsAtOnce leaves half of the connections for reports to others.
	readsAtOnce = 4
)

// queueGauges shows each queue's backlog. Every node shows the same figures.
type queueGauges struct {
	ctx                                                              context.Context
	store                                                            Store
	up, oldest, overdue, dead, paused, holding, failing, unsupported *prometheus.Desc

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
	values  [7]float64
	figures []prometheus.Metric
	dead    int64
	sleptAt time.Time // when those were counted, if the queue was asleep then and has been since
}

func (g *queueGauges) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{g.up, g.oldest, g.overdue, g.dead, g.paused, g.holding, g.failing, g.unsupported} {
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
	queues, err := g.list(ctx)
	if err != nil {
		return nil, err
	}
	// A queue that used up the time would otherwise cost those after it their turn, every time.
	rand.Shuffle(len(queues), func(i, j int) { queues[i], queues[j] = queues[j], queues[i] })
	readings := make([]queueReading, len(queues))
	var awake errgroup.Group
	awake.SetLimit(readsAtOnce)
	for i, q := range queues {
		switch last := previous[q.Num]; {
		case q.Asleep && !q.HasDead:
			readings[i] = g.readingOf(q, report.Backlog{}, last)
		case q.Asleep && time.Since(last.sleptAt) < deadFreshFor:
			readings[i] = g.readingOf(q, report.Backlog{Dead: report.Count{N: last.dead}}, last)
			readings[i].sleptAt = last.sleptAt
		default:
			awake.Go(func() error {
				readings[i] = g.count(ctx, q, last)
				return nil
			})
		}
	}
	err = awake.Wait()
	byQueue := make(map[task.QueueNum]queueReading, len(queues))
	for i, q := range queues {
		byQueue[q.Num] = readings[i]
	}
	return byQueue, err
}

// listedQueue is what is known of a queue with no statement of its own.
type listedQueue struct {
	catalog.Entry
	failing bool
}

func (g *queueGauges) list(ctx context.Context) (queues []listedQueue, err error) {
	troubles, err := g.store.Troubles(ctx)
	if err != nil {
		return nil, err
	}
	failing := map[task.QueueNum]bool{}
	for _, t := range troubles {
		failing[t.Num] = t.Failing(g.store.Now())
	}
	entries, err := g.store.Roster(ctx)
	for _, e := range entries {
		queues = append(queues, listedQueue{e, failing[e.Num]})
	}
	return queues, err
}

func (g *queueGauges) count(ctx context.Context, q listedQueue, last queueReading) queueReading {
	backlog, err := g.store.Backlog(ctx, q.Num, false)
	if err != nil {
		return last
	}
	reading := g.readingOf(q, backlog, last)
	if q.Asleep {
		reading.sleptAt = reading.at
	}
	return reading
}

// readingOf uses the last one's figures again if they are the same, as those of thousands of idle queues are.
func (g *queueGauges) readingOf(q listedQueue, backlog report.Backlog, last queueReading) queueReading {
	r := queueReading{at: time.Now(), dead: backlog.Dead.N, figures: last.figures, values: [...]float64{
		backlog.OldestOverdue.Seconds(), float64(backlog.Overdue.N), float64(backlog.Dead.N),
		oneIf(q.Paused), oneIf(backlog.Hold.Since != 0), oneIf(q.failing), oneIf(q.Unsupported != ""),
	}}
	if r.figures == nil || r.values != last.values {
		r.figures = nil
		for i, desc := range [...]*prometheus.Desc{g.oldest, g.overdue, g.dead, g.paused, g.holding, g.failing, g.unsupported} {
			r.figures = append(r.figures, prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, r.values[i], q.Name))
		}
	}
	return r
}
