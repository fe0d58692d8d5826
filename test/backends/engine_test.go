// Package backends_test holds every backend to one specification, through the
// real engine and on real servers.
package backends_test

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	seam "github.com/delayd/delayd/internal/backend"
	"github.com/delayd/delayd/internal/backend/heapqueue"
	"github.com/delayd/delayd/internal/backend/horizon"
	"github.com/delayd/delayd/internal/backend/keyexpiry"
	"github.com/delayd/delayd/internal/conn/dburl"
	"github.com/delayd/delayd/internal/dbpoll"
	"github.com/delayd/delayd/internal/dlxqueue"
	"github.com/delayd/delayd/internal/server"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/internal/wheel"
	"github.com/delayd/delayd/internal/zsetqueue"
)

// patience is how long a test waits for something that must happen.
const patience = 2 * time.Minute

var (
	allBackends    = []string{"wheel", "heap", "dbpoll", "zset", "dlx", "expiry"}
	remoteBackends = []string{"zset", "dlx", "expiry"}
	notifications  = []string{"--notify-keyspace-events", "Ex"}
)

// backend is what the backend flags say.
type backend struct {
	name      string
	url       string
	queueType dlxqueue.QueueType
}

// usual returns a backend on a healthy server.
func usual(t *testing.T, name string) backend {
	switch name {
	case "zset":
		return backend{name: name, url: testenv.Redis(t)}
	case "expiry": // among other tests' keys, its events would lag
		return backend{name: name, url: testenv.StartRedis(t, notifications...).URL}
	case "dlx":
		return backend{name: name, url: testenv.RabbitMQ(t), queueType: dlxqueue.Classic}
	default:
		return backend{name: name}
	}
}

func (b backend) open(source seam.DueSource, log *slog.Logger) (seam.Backend, error) {
	switch b.name {
	case "wheel":
		return horizon.New(source, wheel.New(source.Now()), log), nil
	case "heap":
		return horizon.New(source, heapqueue.New(), log), nil
	case "dbpoll":
		return dbpoll.New(source, dbpoll.DefaultInterval, log), nil
	case "zset":
		return zsetqueue.Open(source, b.url, log)
	case "expiry":
		return keyexpiry.Open(source, b.url, log)
	default:
		return dlxqueue.Open(source, b.url, b.queueType, log)
	}
}

// together runs subtests at the same time. They mostly wait, so t.Parallel's
// limit of one for each core would only make them slow.
func together(t *testing.T, names []string, test func(t *testing.T, name string)) {
	var running sync.WaitGroup
	for _, name := range names {
		running.Go(func() { t.Run(name, func(t *testing.T) { test(t, name) }) })
	}
	running.Wait()
}

// engine is a node in this process. It stands between the node and its
// backend, to see the hints that pass.
type engine struct {
	seam.Backend
	config     backend
	node       node
	deployment string
	stop       func() error

	mu           sync.Mutex
	armed, woken []task.Hint
}

func noSweep(c *server.Config)   { c.NoSweep = true }
func withSweep(c *server.Config) { c.NoSweep = false }

func startEngine(t *testing.T, store string, b backend, adjust func(*server.Config)) *engine {
	t.Helper()
	database, err := dburl.Parse(store)
	require.NoError(t, err)
	e := &engine{config: b}
	log := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	config := server.Config{
		HTTPAddr: "127.0.0.1:0", GRPCAddr: "127.0.0.1:0", Store: database, Log: log,
		NewBackend: func(_ context.Context, source seam.DueSource) (_ seam.Backend, err error) {
			e.deployment = source.Deployment()
			e.Backend, err = b.open(source, log)
			return e, err
		},
	}
	adjust(&config)
	s, err := server.Start(t.Context(), config)
	require.NoError(t, err)
	e.node, e.stop = connect(t, s.HTTPAddr, s.GRPCAddr), sync.OnceValue(s.Stop)
	t.Cleanup(func() { require.NoError(t, e.stop()) })
	return e
}

func (e *engine) Arm(hints []task.Hint) {
	e.note(&e.armed, hints)
	e.Backend.Arm(hints)
}

func (e *engine) Run(ctx context.Context, wake func([]task.Hint)) {
	e.Backend.Run(ctx, func(hints []task.Hint) {
		e.note(&e.woken, hints)
		wake(hints)
	})
}

func (e *engine) note(list *[]task.Hint, hints []task.Hint) {
	e.mu.Lock()
	defer e.mu.Unlock()
	*list = append(*list, hints...)
}

// hintsOf returns a task's hints among those that were armed, or woken.
func (e *engine) hintsOf(list *[]task.Hint, id string) []task.Hint {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(*list), func(h task.Hint) bool { return h.ID != id })
}

func eventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !happened(); time.Sleep(50 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}
