package dispatch

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/delayd/delayd/internal/loop"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
)

const (
	// With this many results unrecorded, a courier stops claiming.
	unrecordedLimit = 4000
	// lastRecords is how long a stopping courier keeps trying a store that is down. It outlasts one statement that hangs.
	// What it cannot record is sent again when the lease runs out.
	lastRecords = 8 * time.Second
)

// conclude returns the change that an attempt's report makes to its task.
func (c *courier) conclude(j job, report task.Report) store.Change {
	policy, now := c.queue.Load().Retry, j.now()
	return c.end(j, report.Result, func(t *task.Task) { t.Conclude(report, policy, now) })
}

// handBack ends attempts that were never sent.
func (c *courier) handBack(jobs []job) {
	var ends []store.Change
	for _, j := range jobs {
		ends = append(ends, c.conclude(j, task.Report{Result: task.Released}))
	}
	c.record(ends)
}

// end lets go of a job, and returns the change to record.
func (c *courier) end(j job, result task.Result, change func(*task.Task)) store.Change {
	c.addPayload(-len(j.task.Payload))
	j.task.Payload = nil
	if j.probe {
		c.probing.Store(false)
	}
	c.attempts.WithLabelValues(result.String()).Inc()
	return store.Ending(j.task, change)
}

// unrecorded is the attempts that are over, and whose results are not in the store yet.
type unrecorded struct {
	mu      sync.Mutex
	waiting []store.Change
	count   atomic.Int64 // with those that are being written
}

// record has results written in the background, by one goroutine that lasts while there are any.
func (c *courier) record(ends []store.Change) {
	c.unrecorded.mu.Lock()
	defer c.unrecorded.mu.Unlock()
	c.unrecorded.waiting = append(c.unrecorded.waiting, ends...)
	if count := int64(len(ends)); count > 0 && c.unrecorded.count.Add(count) == count {
		go c.recordAll()
	}
}

// recordAll keeps trying through an outage of the store, or a lock on a row.
func (c *courier) recordAll() {
	var left []store.Change
	for more := true; more && c.recording.Err() == nil; c.changed.raise() {
		c.unrecorded.mu.Lock()
		ends := append(left, c.unrecorded.waiting...)
		c.unrecorded.waiting = nil
		c.unrecorded.mu.Unlock()
		left = c.recordOnce(ends)
		if more = c.unrecorded.count.Add(int64(len(left)-len(ends))) > 0; len(left) > 0 {
			loop.Sleep(c.recording, storeRetry)
		}
	}
}

// recordOnce returns the results that must be tried again.
func (c *courier) recordOnce(ends []store.Change) (left []store.Change) {
	results, err := c.Store.Record(c.recording, ends)
	if err != nil {
		c.warn(c.recording, "recording attempts", err)
		return ends
	}
	for i, r := range results {
		if task.IsPassing(r.Err) {
			left = append(left, ends[i])
		}
	}
	c.recorded(results)
	return left
}

// awaitRecords is the last thing that a courier does.
func (c *courier) awaitRecords() {
	defer c.stopRecording()
	for deadline := time.After(lastRecords); c.unrecorded.count.Load() > 0; {
		select {
		case <-c.changed:
		case <-deadline:
			c.log.Error("stopping with attempts unrecorded; they will be repeated", "count", c.unrecorded.count.Load())
			return
		}
	}
}

// recorded tells the log and the backend what the ends of attempts have made of their tasks.
func (c *courier) recorded(results []store.Changed) {
	var retries []task.Hint
	for _, r := range results {
		// One that wrote nothing may have been written by an earlier try, whose reply was lost.
		if r.Err != nil {
			continue
		}
		c.OnEnd(r.After)
		c.log.Recorded(r.After)
		if r.After.State.Waiting() {
			retries = append(retries, r.After.Hint())
		}
	}
	if len(retries) > 0 {
		c.Backend.Arm(retries)
	}
}
