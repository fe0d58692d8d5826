package workload

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/delayd/delayd/client"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
	"github.com/delayd/delayd/test/drill/history"
)

const (
	// WorkCommand is the first argument of a process that is to call Work with the rest.
	WorkCommand = "work"
	// leasedHeader has the time at which the worker's handler began.
	leasedHeader = "Drill-Leased-At"
	// workerTimeout has a worker leave a frozen node in under 3 s.
	workerTimeout = 5 * time.Second
	workerSlots   = 256
)

// WorkerArgs are the arguments of a worker's process.
func (w *Workload) WorkerArgs() []string {
	args := []string{WorkCommand, w.receiver.URL + "/" + pullQueue}
	for _, n := range w.nodes {
		args = append(args, n.conn.Target())
	}
	return args
}

// Work is a worker's process. It passes each task on to the receiver, whose
// record outlives it, and makes the receiver's answer its result.
func Work(ctx context.Context, receiver string, nodes []string) error {
	delayd, err := client.New(client.Config{Addresses: nodes, Timeout: workerTimeout})
	if err != nil {
		return err
	}
	defer delayd.Close()
	transport := &http.Transport{MaxIdleConnsPerHost: workerSlots}
	return delayd.Work(ctx, pullQueue, func(ctx context.Context, t *delaydv1.Task) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, receiver, bytes.NewReader(t.Payload))
		if err != nil {
			return err
		}
		for name, value := range map[string]any{
			leasedHeader: int64(history.Now()), "Webhook-Id": t.Key, "Delayd-Queue": t.Queue, "Delayd-Task-Id": t.Id,
			"Delayd-Attempt": t.Attempts, "Delayd-Due-At": t.DueAt.AsTime().Format(time.RFC3339Nano),
		} {
			request.Header.Set(name, fmt.Sprint(value))
		}
		reply, err := transport.RoundTrip(request)
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		return resultOf(reply)
	}, client.WorkOptions{Concurrency: workerSlots})
}

func resultOf(reply *http.Response) error {
	switch reply.StatusCode {
	case http.StatusNoContent:
		return nil
	case http.StatusUnprocessableEntity:
		return client.Never(nil)
	case http.StatusTooEarly:
		until, err := time.Parse(time.RFC3339, reply.Header.Get("Delayd-Snooze"))
		if err != nil {
			return err
		}
		return client.SnoozeUntil(until)
	default:
		return errors.New(reply.Status)
	}
}
