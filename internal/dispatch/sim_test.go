package dispatch

import (
	"context"
	"database/sql/driver"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"modernc.org/sqlite"

	"github.com/delayd/delayd/internal/conn/dburl"
	"github.com/delayd/delayd/internal/loop"
	"github.com/delayd/delayd/internal/observe/metrics"
	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/store/report"
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv/storetest"
)

var (
	seeds   = flag.Int("seeds", defaultSeeds, "how many seeds each random test runs")
	minutes = flag.Int("minutes", defaultMinutes, "how long the longest test runs for each seed, in simulated time")
)

// The real store runs on SQLite, with the bubble's clock for its own and no waits for the disk.
func init() {
	sqlite.MustRegisterScalarFunction("unixepoch", 1, func(*sqlite.FunctionContext, []driver.Value) (driver.Value, error) {
		return float64(time.Now().UnixMilli()) / 1000, nil
	})
	sqlite.RegisterConnectionHook(func(conn sqlite.ExecQuerierContext, _ string) error {
		_, err := conn.ExecContext(context.Background(), "PRAGMA synchronous = OFF", nil)
		return err
	})
}

// sim is some dispatchers, one queue and its receiver, in simulated time.
type sim struct {
	*testing.T
	random *rand.Rand // for the test's own goroutine
	store  *store.Store
	queue  *queue.Queue
	broker *broker
	leads  Leads
	nodes  []*Dispatcher // in the order of their starts

	mu     sync.Mutex
	answer func(call) (task.Report, time.Duration)
	got    []call
	holds  []bool

	answerBatch func([]task.Attempt) (task.BatchReport, time.Duration)
	batches     [][]call
}

// call is an attempt as the receiver saw it.
type call struct {
	id   string
	node int
	at   time.Time
	late time.Duration
}

var (
	accepted    = task.Report{Result: task.Accepted}
	unavailable = task.Report{Result: task.Failed, Unavailable: true, Error: "HTTP 503"}
	refused     = task.Report{Result: task.Failed, Unavailable: true, Unreachable: true, Error: "connection refused"}
	broken      = task.Report{Result: task.Failed, Error: "HTTP 500"}
	timedOut    = task.Report{Result: task.Failed, Unavailable: true, Error: "no reply within the queue's timeout"}
)

func simulate(t *testing.T, settings queue.Settings, test func(*sim)) {
	simulateSeed(t, 0, settings, test)
}

// simulateSeeds runs test once for each seed, which is in the name of its subtest.
func simulateSeeds(t *testing.T, settings queue.Settings, test func(*sim)) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { simulateSeed(t, uint64(seed), settings, test) })
	}
}

func simulateSeed(t *testing.T, seed uint64, settings queue.Settings, test func(*sim)) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Hour)
		database, err := dburl.Parse("sqlite:" + filepath.Join(t.TempDir(), "delayd.db"))
		require.NoError(t, err)
		require.NoError(t, sqldb.Migrate(t.Context(), database))
		s := &sim{T: t, random: rand.New(rand.NewPCG(seed, 1)), broker: &broker{random: rand.New(rand.NewPCG(seed, 2))}}
		s.store, err = store.Open(t.Context(), database, slog.New(slog.DiscardHandler))
		require.NoError(t, err)
		t.Cleanup(func() {
			time.Sleep(time.Second) // for the store's batchers to retire, while time still passes
			s.store.Close()
		})
		if seed%2 == 1 {
			s.passTheSleepless()
		}
		if settings.Pull == nil {
			settings.HTTP = &queue.HTTPTarget{URL: "http://receiver"}
		}
		s.queue, err = s.store.PutQueue(t.Context(), "q", func(*queue.Settings) (queue.Settings, error) { return settings.WithDefaults(), nil })
		require.NoError(t, err)
		s.answerWith(func(call) (task.Report, time.Duration) { return accepted, 5 * time.Millisecond })
		test(s)
	})
}

// start runs nodes, and returns what stops each.
func (s *sim) start(nodes int) (stops []func()) {
	for node := range nodes {
		stops = append(stops, s.startOn(node, s.store))
	}
	synctest.Wait()
	return stops
}

func (s *sim) startOn(node int, st Store) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	d := New(Config{
		Store: st, Backend: s.leads.Backend(s.broker), Leads: &s.leads, Metrics: metrics.New(), Log: slog.New(slog.DiscardHandler),
		NewTarget: func(*queue.Queue) task.Target { return receiver{s, node} },
		OnEnd:     func(*task.Task) {},
		OnHold: func(_ string, holding bool, _ string) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.holds = append(s.holds, holding)
		},
	})
	s.nodes = append(s.nodes, d)
	running.Go(func() { d.Run(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	s.Cleanup(stop)
	return stop
}

// schedule adds n tasks whose ids start with prefix, each due when its number says.
func (s *sim) schedule(prefix string, n int, in func(int) time.Duration) {
	specs := make([]task.Spec, n)
	for i := range specs {
		specs[i] = task.Spec{ID: fmt.Sprintf("%s%05d", prefix, i), When: task.When{Delay: in(i)}}
	}
	s.scheduleSpecs(specs)
}

func (s *sim) scheduleSpecs(specs []task.Spec) {
	results, err := storetest.Schedule(s.Context(), s.store, "q", specs)
	require.NoError(s, err)
	for _, r := range results {
		s.leads.Backend(s.broker).Arm([]task.Hint{r.After.Hint()})
	}
}

// every is the times from first on, a step apart.
func every(first, step time.Duration) func(int) time.Duration {
	return func(i int) time.Duration { return first + time.Duration(i)*step }
}

func (s *sim) answerWith(answer func(call) (task.Report, time.Duration)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answer = answer
}

func (s *sim) answerAll(report task.Report, after time.Duration) {
	s.answerWith(func(call) (task.Report, time.Duration) { return report, after })
}

// requests returns those for the ids that start with prefix.
func (s *sim) requests(prefix string) []call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.got), func(r call) bool { return !strings.HasPrefix(r.id, prefix) })
}

func (s *sim) alerts() []bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.holds)
}

// requireOnTime checks that n tasks were sent once each, and within a time.
func (s *sim) requireOnTime(prefix string, n int, within time.Duration) {
	s.Helper()
	got := s.requests(prefix)
	require.Equal(s, n, len(got))
	for _, r := range got {
		require.LessOrEqual(s, r.late, within, r.id)
	}
}

func (s *sim) count(state task.State) int {
	n, err := (report.Reader{Store: s.store}).Count(s.Context(), s.queue.Num, task.Filter{States: []task.State{state}})
	require.NoError(s, err)
	return int(n)
}

func (s *sim) retriesSpent() (spent int) {
	tasks, err := (report.Reader{Store: s.store}).List(s.Context(), s.queue.Num, task.Filter{}, "", 5000)
	require.NoError(s, err)
	for _, t := range tasks {
		spent += t.Failures
	}
	return spent
}

// receiver is the sim as one node's target.
type receiver struct {
	*sim
	node int
}

func (receiver) Close() {}

func (r receiver) see(a task.Attempt) call {
	seen := call{id: a.Task.ID, node: r.node, at: time.Now(), late: time.Since(a.Task.NextAttemptAt.Time())}
	assert.GreaterOrEqual(r, seen.late, time.Duration(0), "%s came early", seen.id)
	r.got = append(r.got, seen)
	return seen
}

func (r receiver) Deliver(ctx context.Context, a task.Attempt) task.Report {
	r.mu.Lock()
	report, after := r.answer(r.see(a))
	r.mu.Unlock()
	if !loop.Sleep(ctx, after) {
		return timedOut
	}
	return report
}

func (r receiver) DeliverBatch(ctx context.Context, attempts []task.Attempt) task.BatchReport {
	r.mu.Lock()
	var batch []call
	for _, a := range attempts {
		batch = append(batch, r.see(a))
	}
	r.batches = append(r.batches, batch)
	report, after := r.answerBatch(attempts)
	r.mu.Unlock()
	if !loop.Sleep(ctx, after) {
		return task.BatchReport{Rest: timedOut}
	}
	return report
}

// broker is a backend that gives each hint to one node, as zset and dlx do, and loses a share of them.
type broker struct {
	mu     sync.Mutex
	random *rand.Rand
	loss   float64
	lag    time.Duration
	nodes  []*func([]task.Hint)
}

func (b *broker) Arm(hints []task.Hint) {
	for _, h := range hints {
		time.AfterFunc(max(time.Until(h.At.Time()), time.Millisecond)+b.lag, func() {
			b.mu.Lock()
			defer b.mu.Unlock()
			if len(b.nodes) > 0 && b.random.Float64() >= b.loss {
				(*b.nodes[b.random.IntN(len(b.nodes))])([]task.Hint{h})
			}
		})
	}
}

func (b *broker) Run(ctx context.Context, wake func([]task.Hint)) {
	b.mu.Lock()
	b.nodes = append(b.nodes, &wake)
	b.mu.Unlock()
	<-ctx.Done()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.nodes = slices.DeleteFunc(b.nodes, func(node *func([]task.Hint)) bool { return node == &wake })
}

func (*broker) Disarm([]task.Hint) {}
func (*broker) Err() error         { return nil }
func (*broker) Close() error       { return nil }

// slowDisk is a store whose commits take a time.
type slowDisk struct {
	*store.Store
	commit time.Duration
}

func (s slowDisk) sync() { time.Sleep(s.commit) }

func (s slowDisk) Claim(ctx context.Context, queue task.QueueNum, ids []string, terms store.Terms) (store.Claimed, error) {
	defer s.sync()
	return s.Store.Claim(ctx, queue, ids, terms)
}

func (s slowDisk) Record(ctx context.Context, ends []store.Change) ([]store.Changed, error) {
	s.sync()
	return s.Store.Record(ctx, ends)
}

func (s slowDisk) ReserveStarts(ctx context.Context, queue task.QueueNum, length, within time.Duration) (time.Duration, bool, error) {
	began := time.Now()
	in, reserved, err := s.Store.ReserveStarts(ctx, queue, length, within)
	if reserved {
		s.sync()
	}
	return in - time.Since(began), reserved, err
}
