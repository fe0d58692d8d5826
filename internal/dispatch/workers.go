package dispatch

import (
	"sync"
	"time"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/task"
)

// Claiming ahead of the free workers keeps them busy through the next claim's
// commit. It also widens the window in which a cancel says MAYBE_DELIVERED, so
// a courier claims only what its workers have just shown they can start in aheadTime.
const (
	aheadTime  = 250 * time.Millisecond
	aheadTasks = 2000
	aheadBytes = 16 << 20
)

// job is a claimed task.
type job struct {
	task      *task.Task
	queue     *queue.Queue // as it was at the claim, which set the lease by it
	claimed   time.Time    // just before the claim was sent
	notBefore time.Time    // its turn under max_rate, or its instant in an exact queue
	probe     bool
}

// now is the store's time, counted on from the claim. It errs on the late side,
// so that no backoff or snooze is cut short.
func (j job) now() task.Millis { return j.task.StartedAt.Add(time.Since(j.claimed)) + 1 }

// workers is the line of claimed tasks, and the count of goroutines that serve it.
type workers struct {
	mu      sync.Mutex
	ready   []job
	busy    int // goroutines, each with a job
	limit   int
	target  *sharedTarget
	running sync.WaitGroup

	// What ended quickly in the current stretch of aheadTime, and in the one before.
	stretch      time.Time
	quick, prior struct{ tasks, bytes int }
}

// sharedTarget is closed when it has been replaced and its last attempt has ended.
type sharedTarget struct {
	task.Target
	attempts sync.WaitGroup
}

func (w *workers) retarget(target task.Target) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if old := w.target; old != nil {
		w.running.Go(func() {
			old.attempts.Wait()
			old.Close()
		})
	}
	w.target = &sharedTarget{Target: target}
}

// close waits for the attempts in flight.
func (w *workers) close() {
	w.running.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.target != nil {
		w.target.Close()
	}
}

// room sets the number of workers, and returns how many more tasks to claim for them.
func (w *workers) room(limit int, mayClaimAhead bool) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.limit = limit
	w.turnStretch()
	ahead := 0
	if tasks := w.quick.tasks + w.prior.tasks; mayClaimAhead && tasks > 0 {
		meanSize := (w.quick.bytes+w.prior.bytes)/tasks + 1
		ahead = min(max(w.quick.tasks, w.prior.tasks), aheadTasks, aheadBytes/meanSize)
	}
	if len(w.ready) > ahead/2 {
		return 0 // wait until a claim is worth its commit
	}
	return max(limit+ahead-w.busy-len(w.ready), 0)
}

func (w *workers) turnStretch() {
	for i := 0; i < 2 && time.Since(w.stretch) > aheadTime; i++ {
		w.prior, w.quick.tasks, w.quick.bytes = w.quick, 0, 0
		w.stretch = w.stretch.Add(aheadTime)
	}
	if time.Since(w.stretch) > aheadTime {
		w.stretch = time.Now()
	}
}

// add lines jobs up, and calls work in a new goroutine for each that can start now.
func (w *workers) add(jobs []job, work func(job, *sharedTarget)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ready = append(w.ready, jobs...)
	for len(w.ready) > 0 && w.busy < w.limit {
		j, target := w.pop()
		w.running.Go(func() { work(j, target) })
	}
}

// next ends a worker's job and gives it another, if there is one for it.
func (w *workers) next(target *sharedTarget, quick bool, size int) (job, *sharedTarget) {
	target.attempts.Done()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.turnStretch()
	if quick {
		w.quick.tasks++
		w.quick.bytes += size
	}
	w.busy--
	if len(w.ready) == 0 || w.busy >= w.limit {
		return job{}, nil
	}
	return w.pop()
}

func (w *workers) pop() (job, *sharedTarget) {
	j := w.ready[0]
	w.ready[0], w.ready = job{}, w.ready[1:]
	w.busy++
	w.target.attempts.Add(1)
	return j, w.target
}

// takeStale removes the jobs that have waited for patience, and says how soon the next will have.
func (w *workers) takeStale(patience time.Duration) (stale []job, next time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.ready) > 0 {
		if left := patience - time.Since(w.ready[0].claimed); left > 0 {
			return stale, left
		}
		stale = append(stale, w.ready[0])
		w.ready[0], w.ready = job{}, w.ready[1:]
	}
	return stale, idle
}
