package workload

import (
	"context"
	"math"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
	"github.com/delayd/delayd/test/drill/history"
)

// beatName is the schedule's, and so the script of each of its occurrences.
const beatName = string(slowly)

// Beat puts a schedule of one a second. Every second from then until stop is called is owed a task.
func (w *Workload) Beat(ctx context.Context) (stop func(), err error) {
	sent := history.Now()
	_, err = delaydv1.NewScheduleServiceClient(w.nodes[0].conn).PutSchedule(ctx, &delaydv1.Schedule{
		Queue: recurringQueue, Name: beatName, Every: durationpb.New(time.Second), CatchUp: delaydv1.Schedule_ALL,
		Payload: w.newOrder(recurringQueue, beatName+":").payload(history.Original),
	})
	first := history.Time(time.Now().Add(2 * time.Second).Truncate(time.Second).UnixMicro())
	w.beats.Store(&history.Span{From: first, To: math.MaxInt64})
	return func() {
		last := history.Now()
		w.beats.Store(&history.Span{From: first, To: last})
		for at := first; at <= last; at = at.Add(time.Second) {
			// As with an outbox's row, the task is promised, and nobody sees it being made.
			owed := history.Call{Op: history.Schedule, Sent: sent, Returned: at, Due: at, Reply: history.Committed}
			w.Update(recurringQueue, task.OccurrenceID(beatName, task.MillisOf(at.Time())), func(t *history.Task) { t.Calls = append(t.Calls, owed) })
		}
	}, err
}

// Update is the Recorder's, but passes over the occurrences from before and after the Beat.
func (w *Workload) Update(queue, id string, change func(*history.Task)) {
	if _, at, ok := task.ParseOccurrenceID(id); ok {
		if beats := w.beats.Load(); beats == nil || !beats.Has(history.At(at)) {
			return
		}
	}
	w.Recorder.Update(queue, id, change)
}
