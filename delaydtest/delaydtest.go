// Package delaydtest runs delayd inside a Go test, on a clock that the test moves.
//
//	node := delaydtest.Start(t)
//	node.PutQueue(&delaydv1.Queue{Name: "order-timeout", Http: &delaydv1.HttpTarget{Url: receiver.URL}})
//	node.Client().Schedule(t.Context(), "order-timeout", "order-1001", 30*time.Minute, payload)
//	node.Advance(30 * time.Minute) // the receiver has been called, and its answer recorded
//
// It is the node of `delayd dev`: the real engine, on a store that is deleted when the test ends.
// Nodes share nothing, so tests can run in parallel.
package delaydtest

import (
	"log/slog"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/internal/dev"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// Option varies a node.
type Option func(*options)

type options struct{ outboxes []string }

// Outbox has the node relay an application's outbox. The URL is as for --outbox, such as "sqlite:" and a path.
func Outbox(url string) Option {
	return func(o *options) { o.outboxes = append(o.outboxes, url) }
}

// Node is a running delayd. Advance and PutQueue end the test if they
// fail, so call them from its goroutine. The other methods are safe anywhere.
type Node struct {
	t      testing.TB
	node   *dev.Node
	client *client.Client
}

// Start starts a node on loopback, which stops when the test ends. Its warnings, such as a failed callback, go to the test's log.
func Start(t testing.TB, opts ...Option) *Node {
	t.Helper()
	var o options
	for _, set := range opts {
		set(&o)
	}
	node, err := dev.Start(t.Context(), dev.Config{
		HTTPAddr: dev.AnyPort, GRPCAddr: dev.AnyPort, Outboxes: o.outboxes, Version: "delaydtest",
		Log: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
	if err != nil {
		t.Fatalf("delaydtest: %v", err)
	}
	t.Cleanup(func() {
		if err := node.Stop(); err != nil {
			t.Errorf("delaydtest: %v", err)
		}
	})
	c, err := client.New(client.Config{Addresses: []string{node.GRPCAddr}})
	if err != nil {
		t.Fatalf("delaydtest: %v", err)
	}
	t.Cleanup(func() { c.Close() })
	return &Node{t: t, node: node, client: c}
}

// Client returns a client of the node.
func (n *Node) Client() *client.Client { return n.client }

// URL returns where the node serves REST and the console.
func (n *Node) URL() string { return "http://" + n.node.HTTPAddr }

// GRPCAddr returns the node's gRPC address, for an application that makes its own client.
func (n *Node) GRPCAddr() string { return n.node.GRPCAddr }

// Now returns the node's time. Give it, in place of time.Now, to an application that compares deadlines with the time.
func (n *Node) Now() time.Time { return n.node.Now() }

// PutQueue creates a queue, or replaces all of its settings.
func (n *Node) PutQueue(queue *delaydv1.Queue) {
	n.t.Helper()
	if _, err := n.client.PutQueue(n.t.Context(), queue); err != nil {
		n.t.Fatalf("delaydtest: put the queue %q: %v", queue.GetName(), err)
	}
}

// Advance moves the clock on, from one due time to the next, and returns the new time. By then every callback on the way has
// been sent and recorded, and the outboxes have been relayed. Advance(0) waits only for what is due already.
//
// It fails the test once one task has been tried 500 times, or after a minute of real time.
func (n *Node) Advance(by time.Duration) time.Time {
	n.t.Helper()
	clock, err := delaydv1.NewClockServiceClient(n.client.Conn()).AdvanceClock(n.t.Context(), &delaydv1.AdvanceClockRequest{By: durationpb.New(by)})
	if err != nil {
		n.t.Fatalf("delaydtest: advance by %v: %v", by, err)
	}
	return clock.Now.AsTime()
}
