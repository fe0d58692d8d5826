package workload

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
	"github.com/delayd/delayd/test/drill/history"
)

// The queues whose histories are checked.
const (
	// mainQueue carries the load. Nothing but a fault of the store may make it late.
	mainQueue = "orders"
	// guardedQueue has a max_rate. Bad tasks and outages strike it.
	guardedQueue = "guarded"
	// pullQueue is emptied by workers, which faults strike.
	pullQueue = "pulled"
	// fairQueue is shared by merchants, one of which has a backlog that is never answered.
	fairQueue = "fair"
	// batchQueue sends its tasks in batches.
	batchQueue = "batched"
	// linedQueue's receiver has few workers, and lines up the other requests.
	linedQueue = "lined"
	// refusingQueue's receiver refuses connections at first.
	refusingQueue = "refusing"
	// recurringQueue has only the occurrences of a schedule. So has each tick queue.
	recurringQueue = "recurring"
)

// The bad neighbours: queues whose overdue tasks must cost the others nothing.
const (
	pausedQueue = "paused"
	slowQueue   = "slow"
	deadQueue   = "dead"
)

const (
	// Timeout is that of every queue that pushes.
	Timeout = 2 * time.Second
	// Lease is every queue's.
	Lease = Timeout + task.LeaseMargin
	// setupCalls is how many queues, or schedules, are put at once.
	setupCalls = 8
	// backlog begins the ids of the tasks that only stand in the way, and are not checked. In the fair queue it is their group.
	backlog = "backlog"
)

// scaled gives a part of the load beside the main queue's. It falls with that queue's rate, and never rises.
func scaled(full, rate int) int {
	const fullAt = 50
	return full * min(rate, fullAt) / fullAt
}

func tickQueues(rate int) int { return scaled(30, rate) }

func tickQueue(n int) string { return fmt.Sprintf("tick-%02d", n) }

func inBacklog(id string) bool { return strings.HasPrefix(id, backlog) }

// Queues returns the settings of the checked queues.
func Queues(rate int) map[string]history.Queue {
	queues := map[string]history.Queue{
		mainQueue:     {MaxAttempts: 6, MaxConcurrency: 256},
		guardedQueue:  {MaxAttempts: 4, MaxConcurrency: 256, Holds: true, MaxRate: 200},
		pullQueue:     {MaxAttempts: 6, MaxConcurrency: 256, Pull: true},
		fairQueue:     {MaxAttempts: 6, MaxConcurrency: 16, Holds: true, Fair: true},
		batchQueue:    {MaxAttempts: 4, MaxConcurrency: 64, Holds: true, MaxBatch: 16},
		refusingQueue: {MaxAttempts: 6, MaxConcurrency: 64, Holds: true},
		// Three nodes' requests make a line that takes nearly twice the timeout.
		linedQueue:     {MaxAttempts: 6, MaxConcurrency: 3 * lineWorkers, Holds: true},
		recurringQueue: {MaxAttempts: 6, MaxConcurrency: 256, Recurring: true},
	}
	for n := range tickQueues(rate) {
		queues[tickQueue(n)] = history.Queue{MaxAttempts: 6, MaxConcurrency: 64, Holds: true, Recurring: true, LatestOnly: true}
	}
	return queues
}

func checkedQueue(name string, q history.Queue) *delaydv1.Queue {
	minBackoff := cmp.Or(map[string]time.Duration{guardedQueue: time.Second}[name], 200*time.Millisecond)
	return &delaydv1.Queue{
		Name: name, MaxConcurrency: int32(q.MaxConcurrency), MaxRate: q.MaxRate, MaxBatch: int32(q.MaxBatch), DisableHold: !q.Holds, Fair: q.Fair,
		Retry: &delaydv1.RetryPolicy{MaxAttempts: int32(q.MaxAttempts), MinBackoff: durationpb.New(minBackoff), MaxBackoff: durationpb.New(time.Second)},
	}
}

func (w *Workload) createQueues(ctx context.Context, config Config, secrets []string) error {
	queues := delaydv1.NewQueueServiceClient(w.nodes[0].conn)
	for range 8 { // the first queues never sleep, and those of the drill should be able to
		_, err := queues.PutQueue(ctx, &delaydv1.Queue{Name: "spent", Pull: &delaydv1.PullTarget{}})
		if err == nil {
			_, err = queues.DeleteQueue(ctx, &delaydv1.DeleteQueueRequest{Name: "spent", Force: true})
		}
		if err != nil {
			return err
		}
	}
	all := []*delaydv1.Queue{{Name: slowQueue, MaxConcurrency: 8, DisableHold: true}, {Name: deadQueue}, {Name: pausedQueue}}
	for name, q := range Queues(w.rate) {
		all = append(all, checkedQueue(name, q))
	}
	var puts errgroup.Group
	puts.SetLimit(setupCalls)
	for _, q := range all {
		q.Retention = durationpb.New(config.Retention)
		if q.Name == pullQueue {
			q.Pull, q.Timeout = &delaydv1.PullTarget{}, durationpb.New(Lease)
		} else {
			q.Http, q.SigningSecrets = &delaydv1.HttpTarget{Url: w.receiver.urlOf(q.Name)}, secrets
			q.Timeout = durationpb.New(Timeout)
		}
		puts.Go(func() error {
			_, err := queues.PutQueue(ctx, q)
			return err
		})
	}
	if err := puts.Wait(); err != nil {
		return err
	}
	if _, err := queues.PauseQueue(ctx, &delaydv1.PauseQueueRequest{Name: pausedQueue}); err != nil {
		return err
	}
	return w.createBacklog(ctx, 40*w.rate)
}

func (w *Workload) createBacklog(ctx context.Context, size int) error {
	queues := []string{fairQueue, pausedQueue, slowQueue, deadQueue}
	for batch := 0; batch*1000 < size; batch++ {
		request := &delaydv1.BatchScheduleTasksRequest{Queue: queues[batch%len(queues)]}
		for i := range 1000 {
			request.Tasks = append(request.Tasks, &delaydv1.ScheduleTaskRequest{Id: fmt.Sprintf("%s:%d-%d", backlog, batch, i), Delay: durationpb.New(0)})
		}
		if _, err := w.nodes[0].BatchScheduleTasks(ctx, request); err != nil {
			return err
		}
	}
	return nil
}

// CancelDead does an operator's chore for the queue that Run feeds, without which DEAD tasks would pile up.
func (w *Workload) CancelDead(ctx context.Context) error {
	_, err := w.nodes[0].BulkCancelTasks(ctx, &delaydv1.BulkRequest{Queue: mainQueue, Filter: &delaydv1.TaskFilter{State: delaydv1.Task_DEAD}})
	return err
}
