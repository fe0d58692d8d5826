// Package client calls delayd over gRPC.
//
// Concurrent calls share batch RPCs by themselves, and a lone call is sent at
// once. A call that meets an outage is tried again, on the next node, until
// its time is up. To schedule inside a database transaction, use package outbox.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"time"

	"google.golang.org/grpc"

	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

const defaultTimeout = 15 * time.Second

// Config says how to reach delayd.
type Config struct {
	// Addresses are the host:port gRPC addresses of one or more nodes. A client
	// picks one at random, and moves to the next when that one fails. One address may
	// lead to several nodes, as a Kubernetes Service does: the client then dials it again.
	Addresses []string
	// Token is sent as a bearer token, if it is set.
	Token string
	// TLS turns TLS on. An empty &tls.Config{} trusts the system's authorities.
	TLS *tls.Config
	// Timeout bounds a call with all its retries; a node that takes a third of
	// it to answer counts as failed. The default is 15 s.
	Timeout time.Duration
}

// Client is safe for concurrent use. Share one across a program.
type Client struct {
	nodes   *nodes
	tasks   delaydv1.TaskServiceClient
	timeout time.Duration

	schedules, replaces batcher[string, *delaydv1.ScheduleTaskRequest, *delaydv1.BatchScheduleTasksResponse_Result]
	reschedules         batcher[string, *delaydv1.RescheduleTaskRequest, *delaydv1.BatchRescheduleTasksResponse_Result]
	acks                batcher[string, *delaydv1.AckTasksRequest_Result, *delaydv1.AckTasksResponse_Result]
	cancels             batcher[cancelGroup, string, *delaydv1.BatchCancelTasksResponse_Result]
}

// New returns a client. It connects on first use, so delayd need not be up yet.
func New(config Config) (*Client, error) {
	if config.Timeout < 0 {
		return nil, errors.New("delayd: Timeout is negative; leave it 0 for the default")
	}
	timeout := cmp.Or(config.Timeout, defaultTimeout)
	nodes, err := dial(config, timeout/3)
	if err != nil {
		return nil, err
	}
	c := &Client{nodes: nodes, tasks: delaydv1.NewTaskServiceClient(nodes), timeout: timeout}
	c.schedules.Send, c.reschedules.Send, c.cancels.Send = c.sendSchedules, c.sendReschedules, c.sendCancels
	c.acks.Send = c.sendAcks
	c.replaces.Send, c.replaces.Ordered, c.reschedules.Ordered = c.sendSchedules, true, true
	return c, nil
}

// Close fails the calls in progress, and releases the connections.
func (c *Client) Close() error { return c.nodes.close() }

// Conn reaches the rest of the API, as in delaydv1.NewQueueServiceClient(c.Conn()).
// Its calls carry the token, follow the choice of node and fail with an *Error.
// They are not retried, and only their context bounds them.
func (c *Client) Conn() grpc.ClientConnInterface { return c.nodes }

// PutQueue creates a queue, or replaces all of its settings.
func (c *Client) PutQueue(ctx context.Context, queue *delaydv1.Queue) (*delaydv1.Queue, error) {
	return retry(ctx, c.timeout, func(ctx context.Context, _ time.Duration) (*delaydv1.Queue, error) {
		return delaydv1.NewQueueServiceClient(c.nodes).PutQueue(ctx, queue, promptly{})
	})
}

// PutSchedule creates a recurring schedule, or replaces it. Putting the same one again changes nothing.
func (c *Client) PutSchedule(ctx context.Context, schedule *delaydv1.Schedule) (*delaydv1.Schedule, error) {
	return retry(ctx, c.timeout, func(ctx context.Context, _ time.Duration) (*delaydv1.Schedule, error) {
		return delaydv1.NewScheduleServiceClient(c.nodes).PutSchedule(ctx, schedule, promptly{})
	})
}

// Get returns a task with its payload and history.
func (c *Client) Get(ctx context.Context, queue, id string) (*delaydv1.Task, error) {
	return retry(ctx, c.timeout, func(ctx context.Context, _ time.Duration) (*delaydv1.Task, error) {
		return c.tasks.GetTask(ctx, &delaydv1.GetTaskRequest{Queue: queue, Id: id}, promptly{})
	})
}
