package client_test

import (
	"context"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/internal/backend"
	"github.com/delayd/delayd/internal/backend/horizon"
	"github.com/delayd/delayd/internal/conn/dburl"
	"github.com/delayd/delayd/internal/server"
	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/internal/wheel"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// startNode returns the address of a real node that has the queue "q" and fires nothing.
func startNode(t *testing.T) string { return startAging(t, 0).GRPCAddr }

// startAging is startNode with a limit to the age of connections.
func startAging(t *testing.T, connectionAge time.Duration) *server.Server {
	database, err := dburl.Parse(testenv.SQLite(t))
	require.NoError(t, err)
	log := slog.New(slog.DiscardHandler)
	node, err := server.Start(t.Context(), server.Config{
		HTTPAddr: "127.0.0.1:0", GRPCAddr: "127.0.0.1:0", Store: database, NoDispatch: true, Log: log, ConnectionAge: connectionAge,
		NewBackend: func(_ context.Context, source backend.DueSource) (backend.Backend, error) {
			return horizon.New(source, wheel.New(source.Now()), log), nil
		},
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, node.Stop()) })
	_, err = connect(t, node.GRPCAddr).PutQueue(t.Context(), &delaydv1.Queue{Name: "q", Http: &delaydv1.HttpTarget{Url: "http://" + node.HTTPAddr}})
	require.NoError(t, err)
	return node
}

func connect(t *testing.T, addresses ...string) *client.Client {
	return connectWith(t, client.Config{Addresses: addresses, Timeout: patience})
}

func connectWith(t *testing.T, config client.Config) *client.Client {
	c, err := client.New(config)
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

// proxy passes batches on to a node, so that a test can watch, hold up or lose them.
type proxy struct {
	delaydv1.UnimplementedTaskServiceServer
	node delaydv1.TaskServiceClient
}

func startProxy(t *testing.T, node string, around grpc.UnaryServerInterceptor, opts ...grpc.ServerOption) string {
	listener, s := listen(t), grpc.NewServer(append(opts, grpc.UnaryInterceptor(around))...)
	delaydv1.RegisterTaskServiceServer(s, proxy{node: delaydv1.NewTaskServiceClient(connect(t, node).Conn())})
	go func() { _ = s.Serve(listener) }()
	t.Cleanup(s.Stop)
	return listener.Addr().String()
}

func (p proxy) BatchScheduleTasks(ctx context.Context, r *delaydv1.BatchScheduleTasksRequest) (*delaydv1.BatchScheduleTasksResponse, error) {
	return p.node.BatchScheduleTasks(ctx, r)
}

func (p proxy) ReplayTask(ctx context.Context, r *delaydv1.ReplayTaskRequest) (*delaydv1.Task, error) {
	return p.node.ReplayTask(ctx, r)
}

func (p proxy) BatchRescheduleTasks(ctx context.Context, r *delaydv1.BatchRescheduleTasksRequest) (*delaydv1.BatchRescheduleTasksResponse, error) {
	return p.node.BatchRescheduleTasks(ctx, r)
}
