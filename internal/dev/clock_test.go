package dev

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// start returns a node with one task, due in a minute, for a receiver.
func start(t *testing.T, receiver http.HandlerFunc, outboxes ...string) *Node {
	node, err := Start(t.Context(), Config{HTTPAddr: AnyPort, GRPCAddr: AnyPort, Outboxes: outboxes, Log: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	server := httptest.NewServer(receiver)
	t.Cleanup(func() {
		require.NoError(t, node.Stop())
		require.NoDirExists(t, node.dir)
		server.Close()
	})
	c, err := client.New(client.Config{Addresses: []string{node.GRPCAddr}})
	require.NoError(t, err)
	defer c.Close()
	_, err = c.PutQueue(t.Context(), &delaydv1.Queue{Name: "q", Http: &delaydv1.HttpTarget{Url: server.URL}})
	require.NoError(t, err)
	_, err = c.Schedule(t.Context(), "q", "order-1", time.Minute, nil)
	require.NoError(t, err)
	return node
}

func requireStopped(t *testing.T, node *Node, message string) {
	t.Helper()
	began := node.Now()
	err := node.clock.Advance(t.Context(), task.Day)
	require.Equal(t, task.AdvanceStopped, task.ReasonOf(err), err)
	require.ErrorContains(t, err, message)
	require.Less(t, node.Now().Sub(began), time.Hour)
}

func TestAnAdvanceGivesUpOnATaskThatSnoozesForEver(t *testing.T) {
	t.Parallel()
	node := start(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Delayd-Snooze", "1m") })
	node.clock.bounds.attempts = 10
	requireStopped(t, node, `task "order-1" of queue "q" has been tried 10 times`)
	require.NoError(t, node.clock.Advance(t.Context(), 5*time.Minute), "each advance counts afresh")
}

func TestAnAdvanceGivesUpOnAReceiverThatHangs(t *testing.T) {
	t.Parallel()
	node := start(t, func(http.ResponseWriter, *http.Request) { <-t.Context().Done() })
	node.clock.bounds.wait = 2 * time.Second
	requireStopped(t, node, `has taken 2s of real time, and was waiting for task "order-1" of queue "q"`)
}

func TestAnAdvanceDoesNotPassAnOutboxThatCannotBeRead(t *testing.T) {
	t.Parallel()
	missing := "sqlite:" + filepath.Join(t.TempDir(), "missing.db")
	node := start(t, func(http.ResponseWriter, *http.Request) { t.Error("a task fired while its cancel was out of reach") }, missing)
	requireStopped(t, node, "the outbox "+missing+" cannot be read")
}
