package workload

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/base64"
	"fmt"
	"net/http/httptest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/delayd/delayd/inbox"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/outbox"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
	"github.com/delayd/delayd/test/drill/history"
)

// The queues whose histories are checked.
const (
	// mainQueue carries the load. Nothing but a fault of the store may make it late.
	mainQueue = "orders"
	// guardedQueue has the hold on and a max_rate. The receiver's faults strike it.
	guardedQueue = "guarded"
	// pullQueue is emptied by workers, which faults strike.
	pullQueue = "pulled"
	// recurringQueue has only the occurrences of a schedule.
	recurringQueue = "recurring"
	// Timeout is that of every queue that pushes.
	Timeout = 2 * time.Second
	// Lease is every queue's.
	Lease = Timeout + task.LeaseMargin
)

// Queues returns the settings of the checked queues.
func Queues() map[string]history.Queue {
	return map[string]history.Queue{
		mainQueue: {MaxAttempts: 6}, guardedQueue: {MaxAttempts: 4, MaxRate: 200, Holds: true},
		pullQueue: {MaxAttempts: 6, Pull: true}, recurringQueue: {MaxAttempts: 6, Recurring: true},
	}
}

// The bad neighbours: queues whose overdue tasks must cost the others nothing.
const (
	pausedQueue = "paused"
	slowQueue   = "slow"
	deadQueue   = "dead"
)

// transactions is how many the receiver has open at most. The rest of the pool is for the callers.
const transactions = 24

// Schema creates the application's tables. Nothing but the inbox keeps a task out of effects twice.
func Schema() []string {
	return []string{outbox.MySQLSchema, inbox.MySQLSchema,
		"CREATE TABLE effects (n BIGINT AUTO_INCREMENT PRIMARY KEY, queue VARBINARY(64) NOT NULL, task_id VARBINARY(128) NOT NULL, replaced BOOLEAN NOT NULL)"}
}

type node struct {
	delaydv1.TaskServiceClient
	conn *grpc.ClientConn
}

// Config says what a workload runs against.
type Config struct {
	Seed      uint64
	Nodes     []string // gRPC addresses
	DB        *sql.DB  // with the Schema
	Store     *sql.DB  // delayd's
	Retention time.Duration
	Backlog   int // overdue tasks for the bad neighbours
}

// Start starts the receiver and creates the queues.
func Start(ctx context.Context, config Config) (*Workload, error) {
	secrets := []string{"whsec_" + base64.StdEncoding.EncodeToString([]byte("only for a drill on loopback"))}
	in, err := inbox.New(config.DB, inbox.Config{Secrets: secrets})
	if err != nil {
		return nil, err
	}
	unsigned, err := inbox.New(config.DB, inbox.Config{Unsigned: true})
	if err != nil {
		return nil, err
	}
	w := &Workload{seed: config.Seed, db: config.DB}
	for _, addr := range config.Nodes {
		conn, err := grpc.NewClient(addr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithConnectParams(grpc.ConnectParams{
			Backoff: backoff.Config{BaseDelay: 200 * time.Millisecond, Multiplier: 1, MaxDelay: time.Second}, MinConnectTimeout: 5 * time.Second,
		}))
		if err != nil {
			return nil, err
		}
		w.nodes = append(w.nodes, node{delaydv1.NewTaskServiceClient(conn), conn})
	}
	w.receiver = &receiver{w: w, inbox: in.Handler(apply), workersInbox: unsigned.Handler(apply), slots: make(chan struct{}, transactions)}
	w.receiver.Server = httptest.NewServer(w.receiver)
	if err := cmp.Or(w.createQueues(ctx, config, secrets), w.readQueueNames(ctx, config.Store)); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

func checkedQueue(name string, minBackoff time.Duration) *delaydv1.Queue {
	q := Queues()[name]
	return &delaydv1.Queue{Name: name, MaxConcurrency: 256, MaxRate: q.MaxRate, DisableHold: !q.Holds, Retry: &delaydv1.RetryPolicy{
		MaxAttempts: int32(q.MaxAttempts), MinBackoff: durationpb.New(minBackoff), MaxBackoff: durationpb.New(time.Second),
	}}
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
	for _, q := range []*delaydv1.Queue{
		checkedQueue(mainQueue, 200*time.Millisecond), checkedQueue(guardedQueue, time.Second),
		checkedQueue(pullQueue, 200*time.Millisecond), checkedQueue(recurringQueue, 200*time.Millisecond),
		{Name: slowQueue, MaxConcurrency: 8, DisableHold: true}, {Name: deadQueue}, {Name: pausedQueue},
	} {
		q.Retention = durationpb.New(config.Retention)
		if q.Name == pullQueue {
			q.Pull, q.Timeout = &delaydv1.PullTarget{}, durationpb.New(Lease)
		} else {
			q.Http, q.SigningSecrets = &delaydv1.HttpTarget{Url: w.receiver.URL + "/" + q.Name}, secrets
			q.Timeout = durationpb.New(Timeout)
		}
		if _, err := queues.PutQueue(ctx, q); err != nil {
			return err
		}
	}
	if _, err := queues.PauseQueue(ctx, &delaydv1.PauseQueueRequest{Name: pausedQueue}); err != nil {
		return err
	}
	neighbours := []string{pausedQueue, slowQueue, deadQueue}
	for batch := 0; batch*1000 < config.Backlog; batch++ {
		request := &delaydv1.BatchScheduleTasksRequest{Queue: neighbours[batch%len(neighbours)]}
		for i := range 1000 {
			request.Tasks = append(request.Tasks, &delaydv1.ScheduleTaskRequest{Id: fmt.Sprintf("backlog-%d-%d", batch, i), Delay: durationpb.New(0)})
		}
		if _, err := w.nodes[0].BatchScheduleTasks(ctx, request); err != nil {
			return err
		}
	}
	return nil
}

// CancelDead does an operator's chore, without which DEAD tasks would pile up.
func (w *Workload) CancelDead(ctx context.Context) error {
	for queue := range Queues() {
		_, err := w.nodes[0].BulkCancelTasks(ctx, &delaydv1.BulkRequest{Queue: queue, Filter: &delaydv1.TaskFilter{State: delaydv1.Task_DEAD}})
		if err != nil {
			return err
		}
	}
	return nil
}

// Close waits for the callbacks that are being answered. Stop the nodes first.
func (w *Workload) Close() {
	w.receiver.Close()
	for _, n := range w.nodes {
		n.conn.Close()
	}
}
