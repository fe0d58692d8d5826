package workload

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
	"github.com/delayd/delayd/test/drill/history"
)

// madeAhead is past the last occurrence that a schedule has made, which a step of the clock would spend.
const madeAhead = 11 * time.Second

// schedule is a recurring one. Its name begins with the script of its occurrences.
type schedule struct {
	queue, name string
	every       time.Duration
	catchUp     delaydv1.Schedule_CatchUp
	put         history.Time
}

// Tick puts a schedule on each of many queues, all with the same times. Those from madeAhead on are checked.
func (w *Workload) Tick(ctx context.Context) error {
	var puts errgroup.Group
	puts.SetLimit(setupCalls)
	for n := range tickQueues(w.rate) {
		s := schedule{queue: tickQueue(n), name: fmt.Sprint(accept, ".", n), every: 5 * time.Second, put: history.Now()}
		w.schedules = append(w.schedules, s)
		puts.Go(func() error { return w.put(ctx, s) })
	}
	if err := puts.Wait(); err != nil {
		return err
	}
	now := history.Now()
	w.owed.Store(&history.Span{From: now.Add(madeAhead), To: now.Add(clockStep / 2)})
	return nil
}

// Beat puts a schedule of one a second, which catches up on every time that it misses. Call it after Tick.
func (w *Workload) Beat(ctx context.Context) error {
	s := schedule{queue: recurringQueue, name: string(slowly), every: time.Second, catchUp: delaydv1.Schedule_ALL, put: history.Now()}
	w.schedules = append(w.schedules, s)
	if err := w.put(ctx, s); err != nil {
		return err
	}
	owed := *w.owed.Load()
	owed.From = max(owed.From, history.Now().Add(time.Second))
	w.owed.Store(&owed)
	return nil
}

func (w *Workload) put(ctx context.Context, s schedule) error {
	o := w.newOrder(s.queue, task.OccurrenceID(s.name, 0))
	request := &delaydv1.Schedule{Queue: s.queue, Name: s.name, Every: durationpb.New(s.every), CatchUp: s.catchUp, Payload: o.payload(history.Original)}
	for try := 0; ; try++ {
		_, err := delaydv1.NewScheduleServiceClient(w.nodes[(o.node+try)%len(w.nodes)].conn).PutSchedule(ctx, request)
		if replyOf(err) != history.NoReply || !w.again(ctx, try+1) {
			return err
		}
	}
}

// EndSchedules records that each of their times until now is owed a task. Later ones are not checked.
func (w *Workload) EndSchedules() {
	owed := history.Span{From: w.owed.Load().From, To: history.Now()}
	w.owed.Store(&owed)
	for _, s := range w.schedules {
		for at := owed.To - owed.To%history.Time(s.every.Microseconds()); at >= owed.From; at = at.Add(-s.every) {
			// As with an outbox's row, the task is promised, and nobody sees it being made.
			call := history.Call{Op: history.Schedule, Sent: s.put, Returned: at, Due: at, Reply: history.Committed}
			w.Update(s.queue, task.OccurrenceID(s.name, task.MillisOf(at.Time())), func(t *history.Task) { t.Calls = append(t.Calls, call) })
		}
	}
}

// checks reports whether a task of a checked queue belongs in the history.
func (w *Workload) checks(id string) bool {
	if _, at, ok := task.ParseOccurrenceID(id); ok {
		owed := w.owed.Load()
		return owed != nil && owed.Has(history.At(at))
	}
	return !inBacklog(id)
}

// Update is the Recorder's, but passes over the tasks that are not checked.
func (w *Workload) Update(queue, id string, change func(*history.Task)) {
	if w.checks(id) {
		w.Recorder.Update(queue, id, change)
	}
}
