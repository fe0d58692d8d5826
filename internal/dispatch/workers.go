package dispatch

import (
	"slices"
	"sync"
	"time"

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

// workers is the line of requests whose tasks are claimed, and the count of goroutines that serve it.
type workers struct {
	work    func(request, *sharedTarget)
	running sync.WaitGroup

	mu         sync.Mutex
	ready      []request
	readyTasks int
	busy       int // goroutines, each with a request
	limit      int
	target     *sharedTarget

	// In a fair queue: how many requests each group has ready or in flight, and those that would give one too many.
	slots   map[string]int
	blocked []request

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

// resize sets the number of workers.
func (w *workers) resize(limit int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.limit = limit
	w.spawn()
}

// room returns how many more tasks to claim, for requests that carry so many each.
func (w *workers) room(perRequest int, mayClaimAhead bool) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.turnStretch()
	ahead := 0
	if tasks := w.quick.tasks + w.prior.tasks; mayClaimAhead && tasks > 0 {
		meanSize := (w.quick.bytes+w.prior.bytes)/tasks + 1
		ahead = min(max(w.quick.tasks, w.prior.tasks), aheadTasks, aheadBytes/meanSize)
	}
	if w.readyTasks > ahead/2 {
		return 0 // wait until a claim is worth its commit
	}
	return max((w.limit-w.busy)*perRequest+ahead-w.readyTasks, 0)
}

// groupRoom returns how many more requests a group may have.
func (w *workers) groupRoom(group string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.spare(group)
}

func (w *workers) spare(group string) int { return max(max(w.limit/2, 1)-w.slots[group], 0) }

func (w *workers) turnStretch() {
	for i := 0; i < 2 && time.Since(w.stretch) > aheadTime; i++ {
		w.prior, w.quick.tasks, w.quick.bytes = w.quick, 0, 0
		w.stretch = w.stretch.Add(aheadTime)
	}
	if time.Since(w.stretch) > aheadTime {
		w.stretch = time.Now()
	}
}

// add lines requests up, and starts those that there are workers for.
func (w *workers) add(requests []request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, r := range requests {
		if !w.admit(r) {
			w.blocked = append(w.blocked, r)
		}
	}
	w.spawn()
}

// admit makes a request ready, unless one of its groups has all the slots that it may.
func (w *workers) admit(r request) bool {
	if slices.ContainsFunc(r.groups, func(group string) bool { return w.spare(group) == 0 }) {
		return false
	}
	for _, group := range r.groups {
		w.slots[group]++
	}
	w.ready, w.readyTasks = append(w.ready, r), w.readyTasks+len(r.jobs)
	return true
}

func (w *workers) dismiss(r request) {
	for _, group := range r.groups {
		if w.slots[group]--; w.slots[group] == 0 {
			delete(w.slots, group)
		}
	}
}

func (w *workers) spawn() {
	for len(w.ready) > 0 && w.busy < w.limit {
		r, target := w.begin()
		w.running.Go(func() { w.work(r, target) })
	}
}

// ended is a request that is over.
type ended struct {
	request
	target *sharedTarget
	quick  bool
	bytes  int
}

// next ends a worker's request, and gives it another if there is one for it under a new limit.
func (w *workers) next(done ended, limit int) (request, *sharedTarget) {
	done.target.attempts.Done()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.turnStretch()
	if done.quick {
		w.quick.tasks += len(done.jobs)
		w.quick.bytes += done.bytes
	}
	w.busy, w.limit = w.busy-1, limit
	w.dismiss(done.request)
	w.blocked = slices.DeleteFunc(w.blocked, w.admit)
	if len(w.ready) == 0 || w.busy >= w.limit {
		return request{}, nil
	}
	return w.begin()
}

func (w *workers) begin() (request, *sharedTarget) {
	w.busy++
	w.target.attempts.Add(1)
	return w.pop(), w.target
}

func (w *workers) pop() request {
	r := w.ready[0]
	w.ready[0], w.ready, w.readyTasks = request{}, w.ready[1:], w.readyTasks-len(r.jobs)
	return r
}

// takeStale removes the jobs that have waited for patience, and says how soon the next will have.
func (w *workers) takeStale(patience time.Duration) (stale []job, next time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	next = idle
	isStale := func(r request) bool {
		left := patience - time.Since(r.jobs[0].claimed)
		if left > 0 {
			next = min(next, left)
		} else {
			stale = append(stale, r.jobs...)
		}
		return left <= 0
	}
	for len(w.ready) > 0 && isStale(w.ready[0]) {
		w.dismiss(w.pop())
	}
	for len(w.blocked) > 0 && isStale(w.blocked[0]) {
		w.blocked[0], w.blocked = request{}, w.blocked[1:]
	}
	return stale, next
}
