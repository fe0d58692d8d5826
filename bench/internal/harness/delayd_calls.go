package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/delayd/delayd/client"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

func (d *delayd) client() *client.Client { return d.clients[rand.N(len(d.clients))] }

// tasks makes one RPC for each call, without the client's batching and retries.
func (d *delayd) tasks() delaydv1.TaskServiceClient {
	return delaydv1.NewTaskServiceClient(d.client().Conn())
}

func (d *delayd) request(t Task) *delaydv1.ScheduleTaskRequest {
	return &delaydv1.ScheduleTaskRequest{Queue: d.queue, Id: t.ID, DueAt: timestamppb.New(t.Due), Payload: t.Payload}
}

func (d *delayd) Schedule(ctx context.Context, t Task) error {
	reply, err := d.tasks().ScheduleTask(ctx, d.request(t))
	if err == nil && !reply.GetCreated() {
		return fmt.Errorf("task %s was not created", t.ID)
	}
	return err
}

func (d *delayd) scheduleThroughClient(ctx context.Context, t Task) error {
	_, err := d.client().ScheduleAt(ctx, d.queue, t.ID, t.Due, t.Payload)
	return err
}

func (d *delayd) ScheduleBatch(ctx context.Context, tasks []Task) error {
	if d.spread == nil {
		return d.scheduleIn(ctx, d.queue, tasks)
	}
	byQueue := map[string][]Task{}
	for _, t := range tasks {
		byQueue[d.spread(t)] = append(byQueue[d.spread(t)], t)
	}
	calls, ctx := errgroup.WithContext(ctx)
	for queue, tasks := range byQueue {
		calls.Go(func() error { return d.scheduleIn(ctx, queue, tasks) })
	}
	return calls.Wait()
}

func (d *delayd) scheduleIn(ctx context.Context, queue string, tasks []Task) error {
	request := &delaydv1.BatchScheduleTasksRequest{Queue: queue}
	for _, t := range tasks {
		item := d.request(t)
		item.Queue, request.Tasks = queue, append(request.Tasks, item)
	}
	reply, err := d.tasks().BatchScheduleTasks(ctx, request)
	for i, result := range reply.GetResults() {
		if !result.GetCreated() {
			return fmt.Errorf("task %s was not created: %v", tasks[i].ID, result.GetError())
		}
	}
	return err
}

func (d *delayd) Cancel(ctx context.Context, t Task) (bool, error) {
	reply, err := d.tasks().CancelTask(ctx, &delaydv1.CancelTaskRequest{Queue: d.queue, Id: t.ID})
	return reply.GetOutcome() == client.Prevented, err
}

func (d *delayd) Statements(ctx context.Context) (float64, bool, error) {
	if d.mysql == nil {
		return 0, false, nil
	}
	return d.mysql.Statements(ctx)
}

func (d *delayd) scrape(node int) ([]byte, error) {
	response, err := (&http.Client{Timeout: patience}).Get(d.running[node].URL + "/metrics")
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

// wakeups returns the queue's claims by their source, over all nodes.
func (d *delayd) wakeups() (map[string]float64, error) {
	series := regexp.MustCompile(`(?m)^delayd_wakeups_total\{queue="(?:` + d.queue + `|merchant-\d+)",source="(\w+)"\} (\S+)$`)
	claims := map[string]float64{}
	for node := range d.running {
		text, err := d.scrape(node)
		if err != nil {
			return nil, err
		}
		for _, match := range series.FindAllStringSubmatch(string(text), -1) {
			count, err := strconv.ParseFloat(match[2], 64)
			if err != nil {
				return nil, err
			}
			claims[match[1]] += count
		}
	}
	return claims, nil
}

func (d *delayd) profileFile() string { return filepath.Join(d.dir, "cpu.pprof") }

// profile records the first node's CPU until stop is called. See cmd/delayd/profile.go.
func (d *delayd) profile(path string) (stop func() error, err error) {
	node := d.running[0]
	os.Remove(d.profileFile())
	return func() error {
		if err := node.Signal(syscall.SIGUSR2); err != nil {
			return err
		}
		for start := time.Now(); time.Since(start) < patience; time.Sleep(50 * time.Millisecond) {
			if profile, _ := os.ReadFile(d.profileFile()); len(profile) > 0 {
				return os.WriteFile(path, profile, 0o644)
			}
		}
		return errors.New("delayd wrote no profile; build it with -tags profile")
	}, node.Signal(syscall.SIGUSR1)
}

// FlushRedis deletes every key.
func FlushRedis(ctx context.Context, addr string) error {
	db := redis.NewClient(&redis.Options{Addr: addr})
	defer db.Close()
	return db.FlushAll(ctx).Err()
}
