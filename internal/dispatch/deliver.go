package dispatch

import (
	"context"
	"slices"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/delayd/delayd/internal/observe/tracing"
	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
)

// job is a claimed task.
type job struct {
	task       *task.Task
	queue      *queue.Queue // as it was at the claim, which set the lease by it
	claimed    time.Time    // just before the claim was sent
	notBefore  time.Time    // its turn under max_rate, or its instant in an exact queue
	batchLimit int          // the most tasks that its request may carry
	probe      bool
}

// now is the store's time, counted on from the claim. It errs on the late side,
// so that no backoff or snooze is cut short.
func (j job) now() task.Millis { return j.task.StartedAt.Add(time.Since(j.claimed)) + 1 }

// lastTurn returns when all of the jobs may start.
func lastTurn(jobs []job) time.Time {
	return slices.MaxFunc(jobs, func(a, b job) int { return a.notBefore.Compare(b.notBefore) }).notBefore
}

func (c *courier) start(v view, jobs []job) {
	if v.Pull != nil {
		c.handBack(c.pullers.serve(jobs))
	} else {
		c.workers.add(pack(v, jobs))
	}
}

// work sends requests for as long as there are any for this worker.
func (c *courier) work(r request, target *sharedTarget) {
	for target != nil {
		done := ended{request: r, target: target}
		for _, j := range r.jobs {
			done.bytes += len(j.task.Payload)
		}
		time.Sleep(time.Until(lastTurn(r.jobs)))
		time.Sleep(c.flow.Pace(time.Now()))
		_, takesBatches := target.Target.(task.BatchTarget) // the target may have changed since the claim
		// A node that was stopped for a while must not send what is another's by now.
		if first := r.jobs[0]; time.Since(first.claimed) < startWithin && (takesBatches || first.queue.MaxBatch == 0) {
			done.quick = c.deliver(r, target.Target) < aheadTime
		} else {
			c.handBack(r.jobs)
		}
		r, target = c.workers.next(done, c.flow.State(time.Now()).Concurrency)
		c.changed.raise()
	}
}

// deliver makes one request, concludes its attempts, and returns how long it took.
func (c *courier) deliver(r request, target task.Target) time.Duration {
	q := r.jobs[0].queue
	attempts, traces := make([]task.Attempt, len(r.jobs)), make([]context.Context, len(r.jobs))
	for i, j := range r.jobs {
		traces[i], _ = tracing.Tracer().Start(tracing.Continue(context.Background(), j.task.Traceparent), "deliver "+q.Name,
			trace.WithSpanKind(trace.SpanKindClient))
		attempts[i] = task.Attempt{Task: j.task, Now: j.now(), Traceparent: tracing.Traceparent(traces[i])}
	}

	sent := time.Now()
	ticket := c.flow.Start(sent)
	reply := send(traces[0], q, target, attempts)
	took, whole := time.Since(sent), reply.Rest
	if len(reply.Named) > 0 {
		whole = task.Report{Result: task.Accepted} // whatever it says of each task, the target has done its work
	}
	parks := c.flow.Finish(ticket, r.jobs[0].task.ID, whole, time.Now())

	ends := make([]store.Change, len(r.jobs))
	for i, j := range r.jobs {
		report, span := r.reportOf(j.task, reply, parks), trace.SpanFromContext(traces[i])
		report.Took = took
		c.lateness.Observe(attempts[i].Now.Sub(j.task.NextAttemptAt).Seconds())
		c.duration.Observe(took.Seconds())
		tracing.Describe(span, q.Name, j.task, report)
		span.End()
		c.log.Attempt(traces[i], j.task, report)
		ends[i] = c.conclude(j, report)
	}
	c.record(ends)
	return took
}

func send(ctx context.Context, q *queue.Queue, target task.Target, attempts []task.Attempt) task.BatchReport {
	ctx, cancel := context.WithTimeout(ctx, q.Timeout)
	defer cancel()
	if q.MaxBatch > 0 {
		return target.(task.BatchTarget).DeliverBatch(ctx, attempts)
	}
	return task.BatchReport{Rest: target.Deliver(ctx, attempts[0])}
}
