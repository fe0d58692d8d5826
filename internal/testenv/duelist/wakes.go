package duelist

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/backend"
	"github.com/delayd/delayd/internal/task"
)

// Wakes gathers what backends wake.
type Wakes struct {
	t     *testing.T
	mu    sync.Mutex
	hints []task.Hint
}

// Run runs backends until the test ends, and then closes them. An early hint fails the test.
func (l *List) Run(t *testing.T, backends ...backend.Backend) *Wakes {
	w := &Wakes{t: t}
	wake := func(hints []task.Hint) {
		now := l.Now()
		if early := slices.IndexFunc(hints, func(h task.Hint) bool { return h.At > now }); early >= 0 {
			t.Errorf("%v was woken at %v", hints[early], now)
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.hints = append(w.hints, hints...)
	}
	for _, backend := range backends {
		var running sync.WaitGroup
		running.Go(func() { backend.Run(t.Context(), wake) })
		t.Cleanup(func() {
			running.Wait()
			require.NoError(t, backend.Close())
		})
	}
	return w
}

// Pass lets time pass in a synctest bubble, and returns what has been woken since the last call.
func (w *Wakes) Pass(d time.Duration) []task.Hint {
	time.Sleep(d)
	synctest.Wait()
	return w.take()
}

// Await waits until all of want have been woken, and returns what has been since the last call.
func (w *Wakes) Await(want []task.Hint) (woken []task.Hint) {
	w.t.Helper()
	missing := map[task.Hint]bool{}
	for _, h := range want {
		missing[h] = true
	}
	require.Eventually(w.t, func() bool {
		for _, h := range w.take() {
			woken = append(woken, h)
			delete(missing, h)
		}
		return len(missing) == 0
	}, time.Minute, 10*time.Millisecond, "not every hint was woken")
	return woken
}

func (w *Wakes) take() (hints []task.Hint) {
	w.mu.Lock()
	defer w.mu.Unlock()
	hints, w.hints = w.hints, nil
	return hints
}
