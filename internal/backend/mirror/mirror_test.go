package mirror_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/backend/mirror"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv/duelist"
)

// recorder notes what a mirror asks of its server. The real servers are in test/backends.
type recorder struct {
	mu    sync.Mutex
	calls calls
	err   error
}

type calls struct {
	added, removed []task.Hint
	refills        int
	pasts          []task.QueueNum // the queues of backlog hints that stand for all of the past
}

func (r *recorder) note(change func()) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err == nil {
		change()
	}
	return r.err
}

func (r *recorder) Add(_ context.Context, hints []task.Hint) error {
	return r.note(func() {
		for _, h := range hints {
			if h == (task.Hint{Queue: h.Queue}) {
				r.calls.pasts = append(r.calls.pasts, h.Queue)
			} else {
				r.calls.added = append(r.calls.added, h)
			}
		}
		slices.Sort(r.calls.pasts)
	})
}

func (r *recorder) Remove(_ context.Context, hints []task.Hint) error {
	return r.note(func() { r.calls.removed = append(r.calls.removed, hints...) })
}

func (r *recorder) Check(context.Context) (bool, error) { return false, r.note(func() {}) }
func (r *recorder) BeginRefill(context.Context) error   { return r.note(func() { r.calls.refills++ }) }
func (r *recorder) EndRefill(context.Context) error     { return nil }

func (r *recorder) fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.err = err
}

// pass lets time go by, and returns the calls that were made meanwhile.
func (r *recorder) pass(d time.Duration) (made calls) {
	time.Sleep(d)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	made, r.calls = r.calls, calls{}
	return made
}

type rig struct {
	*duelist.List
	*recorder
	*mirror.Mirror
	log *bytes.Buffer
}

// unpurged is a store in which no read gets through the distant past.
type unpurged struct{ *duelist.List }

func (u unpurged) Waiting(ctx context.Context, queue task.QueueNum, after task.Cursor, until task.Millis, limit int) ([]task.Hint, error) {
	if u.Now().Add(-10*time.Second) > after.At {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return u.List.Waiting(ctx, queue, after, until, limit)
}

func TestMirror(t *testing.T) {
	both := []task.QueueNum{1, 2}
	for name, test := range map[string]func(*testing.T, rig){
		"with nothing lost there is no refill, and the last word on a hint counts": func(t *testing.T, r rig) {
			r.Arm(nil) // the writer is now between two batches
			synctest.Wait()
			hints := r.Commit(1, time.Hour, 2)
			r.Arm(hints)
			r.Disarm(hints)
			r.Arm(hints[:1])
			require.Equal(t, calls{added: hints[:1], removed: hints[1:]}, r.pass(time.Minute))
		},
		"an outage is logged once, and ends in a refill": func(t *testing.T, r rig) {
			r.fail(errors.New("connection refused"))
			hints := r.Commit(1, time.Hour, 1)
			r.Arm(hints)
			r.pass(time.Minute)
			require.EqualError(t, r.Err(), "connection refused")
			r.fail(nil)
			require.Equal(t, calls{added: hints, refills: 1, pasts: both}, r.pass(time.Minute))
			require.NoError(t, r.Err())
			require.Equal(t, 1, strings.Count(r.log.String(), "backend is failing"))
			require.Equal(t, 1, strings.Count(r.log.String(), "backend has recovered"))
		},
		"what overflows the buffer comes by a refill": func(t *testing.T, r rig) {
			hints := r.Commit(1, time.Hour, 50_001)
			r.Arm(hints)
			require.Len(t, r.pass(time.Second/2).added, 50_000)
			require.True(t, slices.Equal(hints, r.pass(time.Second).added))
		},
		"a refill that the store interrupts is done again": func(t *testing.T, r rig) {
			hints := r.Commit(2, time.Hour, 1)
			r.DuringNextRead(func() { r.Fail(errors.New("store is down")) })
			r.Lost()
			unread := task.Hint{Queue: 2, At: r.Now().Add(-4 * time.Second)}
			require.Empty(t, r.pass(time.Minute).added)
			r.Fail(nil)
			require.Equal(t, []task.Hint{unread, hints[0]}, r.pass(time.Minute).added)
		},
		"one queue's distant tasks do not hold up another's near ones": func(t *testing.T, r rig) {
			r.Commit(1, time.Hour, 5000)
			near := r.Commit(2, time.Minute, 2500)
			r.Lost()
			added := r.pass(time.Second).added
			require.Len(t, added, 7500)
			require.Equal(t, near, added[1000:3500])
		},
		"a backlog is not copied": func(t *testing.T, r rig) {
			overdue, future := r.Commit(1, -time.Second, 5000), r.Commit(1, time.Hour, 1)
			r.Lost()
			require.Equal(t, []task.Hint{{Queue: 1, At: overdue[0].At}, future[0]}, r.pass(time.Second).added[1000:])
		},
		"a refill leaves what is long overdue to a backlog hint": func(t *testing.T, r rig) {
			r.Commit(1, -time.Hour, 1)
			hints := append(r.Commit(1, -time.Second, 1), r.Commit(1, time.Hour, 1)...)
			r.Lost()
			require.Equal(t, calls{added: hints, refills: 1, pasts: both}, r.pass(time.Minute))
			require.NoError(t, r.Err())
		},
		"a queue that was paused during a refill is filled, alone, when it is resumed": func(t *testing.T, r rig) {
			hints := r.Commit(1, time.Hour, 1)
			r.Pause(1)
			r.Lost()
			require.Equal(t, calls{refills: 1, pasts: both[1:]}, r.pass(time.Minute))
			r.Commit(2, time.Hour, 1) // which a refill of every queue would add
			r.Activate(1)
			require.Equal(t, calls{added: hints}, r.pass(time.Minute))
		},
		"a queue that is new to the node is filled alone": func(t *testing.T, r rig) {
			r.Commit(1, time.Hour, 1)
			hints := r.Commit(3, time.Hour, 1)
			r.Activate(3)
			require.Equal(t, calls{added: hints}, r.pass(time.Minute))
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := rig{List: duelist.New(1, 2), recorder: &recorder{}, log: &bytes.Buffer{}}
				r.Mirror = mirror.Start(unpurged{r.List}, r.recorder, slog.New(slog.NewTextHandler(r.log, nil)))
				defer r.Close()
				require.Equal(t, calls{refills: 1, pasts: both}, r.pass(0), "a start refills")
				test(t, r)
			})
		})
	}
}

func TestCloseWritesWhatIsBuffered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &recorder{}
		m := mirror.Start(duelist.New(), server, slog.New(slog.DiscardHandler))
		m.Arm(nil)
		synctest.Wait()
		hints := []task.Hint{{Queue: 1, ID: "last", At: 1}}
		m.Arm(hints)
		m.Close()
		require.Equal(t, hints, server.pass(0).added)
	})
}

func TestParseReadsWhatFormatWroteAndNothingElse(t *testing.T) {
	for _, h := range []task.Hint{{Queue: 7, ID: "shop:order:1", At: 1_900_000_000_000}, {Queue: 1, At: 1}} {
		parsed, ok := mirror.Parse(mirror.Format(h))
		require.True(t, ok)
		require.Equal(t, h, parsed)
	}
	for _, junk := range []string{"", "seal", "1:2", "x:1:a", "-1:1:a", "1:-1:a", "1:4294967297:a", "9223372036854775807:1:a", "1:1:a b", "1:1:\xff"} {
		_, ok := mirror.Parse(junk)
		require.False(t, ok, junk)
	}
}
