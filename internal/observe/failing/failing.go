// Package failing finds the queues in which attempts fail and none succeeds.
//
// Each node notes the results that it records. It writes a failure that no success has followed into the
// queue's row, as the start of a streak, and any node that has seen a later success ends that streak.
// So a healthy queue costs no write.
package failing

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/loop"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/store/catalog"
	"github.com/delayd/delayd/internal/task"
)

const (
	passEvery = 2 * time.Second
	// leftoversEvery is how often each queue with a streak is asked whether any failed task is left.
	leftoversEvery = 10 * time.Second
	// successKept gives another node time to write a failure that came before the success.
	successKept = time.Minute
)

// Watcher keeps the queues' streaks current.
type Watcher struct {
	*store.Store
	log *slog.Logger

	// The times are the node's own, so that a step of the store's clock leaves none in the future.
	mu        sync.Mutex
	successes map[task.QueueNum]time.Time // the latest
	failures  map[task.QueueNum]failure   // the first since then, and since the last pass
}

type failure struct {
	at            time.Time
	id, key, text string
}

// New returns a Watcher that is yet to Run.
func New(st *store.Store, log *slog.Logger) *Watcher {
	return &Watcher{Store: st, log: log, successes: map[task.QueueNum]time.Time{}, failures: map[task.QueueNum]failure{}}
}

// Note takes a task whose attempt has just ended. A snooze counts as a success, since the
// receiver is working. A "never" speaks only of its task, which has an alert of its own.
func (w *Watcher) Note(t *task.Task) {
	if len(t.History) == 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	switch event := t.History[len(t.History)-1]; event.Result {
	case task.Accepted, task.Snoozed:
		w.successes[t.Queue] = time.Now()
		delete(w.failures, t.Queue)
	case task.Failed, task.Held:
		if _, noted := w.failures[t.Queue]; !noted {
			w.failures[t.Queue] = failure{time.Now(), t.ID, t.Key, event.Error}
		}
	}
}

// Run brings the store up to date until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	for passes := 1; loop.Sleep(ctx, passEvery); passes++ {
		loop.Warn(ctx, w.log, w, "recording which queues are failing failed", w.pass(ctx, passes%int(leftoversEvery/passEvery) == 0))
	}
}

// pass ends the streaks that are over, and then begins the new ones.
func (w *Watcher) pass(ctx context.Context, checkLeftovers bool) error {
	troubles, err := w.Troubles(ctx)
	if err != nil {
		return err
	}
	successes, failures := w.take()
	for _, t := range troubles {
		if t.Since == 0 {
			continue
		}
		succeededAt, succeeded := successes[t.Num]
		// A streak that begins in the future was written before the store's clock was put back.
		over := succeeded && w.inStoreTime(succeededAt) >= t.Since || t.Since > w.Now().Add(passEvery)
		if !over && checkLeftovers {
			// A quiet queue whose failed tasks have all been cancelled must not go on paging until its next success.
			left, readErr := w.HasFailedTasks(ctx, t.Num)
			over, err = !left && readErr == nil, cmp.Or(err, readErr)
		}
		if over {
			err = cmp.Or(err, w.EndStreak(ctx, t.Num, t.Since))
		} else if t.Error != catalog.ErasedError {
			delete(failures, t.Num)
		}
	}
	for num, f := range failures {
		err = cmp.Or(err, w.begin(ctx, num, f))
	}
	return err
}

// begin writes a failure down. Its task may have been erased since it was noted, so begin then looks at
// the task, as an erasure looks at the streak afterwards: whichever comes second removes the text.
func (w *Watcher) begin(ctx context.Context, num task.QueueNum, f failure) error {
	if err := w.BeginStreak(ctx, num, catalog.Streak{Since: w.inStoreTime(f.at), Error: f.text}); err != nil {
		return err
	}
	found, err := w.Lookup(ctx, num, []string{f.id}, store.WithoutPayload)
	if t := found[f.id]; err != nil || t == nil || t.Key != f.key || t.IsErased() { // a replace hides an erasure
		return w.EraseStreakError(ctx, num)
	}
	return nil
}

func (w *Watcher) take() (successes map[task.QueueNum]time.Time, failures map[task.QueueNum]failure) {
	w.mu.Lock()
	defer w.mu.Unlock()
	successes = maps.Clone(w.successes)
	maps.DeleteFunc(w.successes, func(_ task.QueueNum, at time.Time) bool { return time.Since(at) > successKept })
	failures, w.failures = w.failures, map[task.QueueNum]failure{}
	return successes, failures
}

func (w *Watcher) inStoreTime(at time.Time) task.Millis { return w.Now().Add(-time.Since(at)) }
