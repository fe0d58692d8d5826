package dispatch

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/dispatch/flow"
	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/task"
)

const (
	// batchBytes bounds the payloads of one request.
	batchBytes = 1 << 20
	// The tasks of a batch that failed go next in batches this many times smaller: 200, 25, 4, 1.
	batchSplit = 8
)

// request is the jobs that one callback carries.
type request struct {
	jobs   []job
	groups []string // in a fair queue, those that it counts against
}

// perRequest is how many tasks one request may carry. While the breaker is open that is one,
// so that a good task is not turned away, and parked, with a bad one.
func (v view) perRequest() int {
	if v.breakerOpen {
		return 1
	}
	return max(v.MaxBatch, 1)
}

// pack puts a claim's jobs into requests.
func pack(v view, jobs []job) (requests []request) {
	q := v.Queue
	if v.perRequest() > 1 {
		for i := range jobs {
			jobs[i].batchLimit = min(cmp.Or(jobs[i].task.BatchLimit(), q.MaxBatch), q.MaxBatch)
		}
		slices.SortStableFunc(jobs, func(a, b job) int {
			return cmp.Or(b.kind()-a.kind(), strings.Compare(a.group(), b.group()))
		})
	}
	for len(jobs) > 0 {
		n := batchLength(q, jobs)
		r := request{jobs: jobs[:n:n]}
		for _, j := range r.jobs {
			if q.Fair && (r.groups == nil || r.groups[len(r.groups)-1] != j.group()) {
				r.groups = append(r.groups, j.group())
			}
		}
		requests, jobs = append(requests, r), jobs[n:]
	}
	return requests
}

// kind is the same for jobs that may share a request. Parked tasks may be bad ones, so they keep to themselves.
func (j job) kind() int {
	if j.task.Parked {
		return -j.batchLimit
	}
	return j.batchLimit
}

// group is "" unless the queue is fair.
func (j job) group() string {
	if !j.queue.Fair {
		return ""
	}
	return flow.Group(j.task.ID)
}

// batchLength returns how many of the first jobs go together.
func batchLength(q *queue.Queue, jobs []job) int {
	first := jobs[0]
	n, bytes := 1, len(first.task.Payload)
	for ; n < min(first.batchLimit, len(jobs)); n++ {
		j := jobs[n]
		bytes += len(j.task.Payload)
		// An exact queue's task does not wait for one whose instant is later.
		later := q.Exact && q.MaxRate == 0 && j.task.NextAttemptAt != first.task.NextAttemptAt &&
			max(time.Until(j.notBefore), time.Until(first.notBefore)) > 0
		// Of the tasks from a batch that failed, one group's may be the cause.
		apart := first.batchLimit < q.MaxBatch && j.group() != first.group()
		if bytes > batchBytes || j.kind() != first.kind() || later || apart {
			break
		}
	}
	// A group that does not fit starts the next batch, so that it takes no more slots than it was claimed for.
	if n < len(jobs) && jobs[n].group() != first.group() {
		return slices.IndexFunc(jobs, func(j job) bool { return j.group() == jobs[n].group() })
	}
	return n
}

// reportOf returns what the reply to a request means for one of its tasks.
// A task pays only for a result that names it, or for a request that it had to itself.
func (r request) reportOf(t *task.Task, reply task.BatchReport, parks bool) task.Report {
	if report, named := reply.Named[t.Key]; named {
		return report
	}
	report := reply.Rest
	switch {
	case len(r.jobs) > 1:
		report.Result, report.BatchLimit = task.Held, (len(r.jobs)+batchSplit-1)/batchSplit
	case parks:
		report.Result, report.Parks, report.BatchLimit = task.Held, true, t.BatchLimit()
	case report.Result == task.Failed && r.jobs[0].queue.MaxBatch > 0:
		report.BatchLimit = 1
	}
	return report
}
