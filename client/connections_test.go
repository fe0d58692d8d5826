package client_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

func TestANodeEndsOldConnectionsAndLosesNoCall(t *testing.T) {
	node := startAging(t, 50*time.Millisecond)
	conn := connect(t, node.GRPCAddr).Conn() // which retries nothing
	watch, err := healthpb.NewHealthClient(conn).Watch(t.Context(), &healthpb.HealthCheckRequest{Service: "unknown"})
	require.NoError(t, err)
	require.NoError(t, errOf(watch.Recv()))

	// Each call returns the local address of its connection.
	for name, call := range map[string]func() (string, error){
		"gRPC": func() (string, error) {
			var p peer.Peer
			_, err := delaydv1.NewQueueServiceClient(conn).GetQueue(t.Context(), &delaydv1.GetQueueRequest{Name: "q"}, grpc.Peer(&p))
			return fmt.Sprint(p.LocalAddr), err
		},
		"REST": func() (local string, err error) {
			trace := &httptrace.ClientTrace{GotConn: func(c httptrace.GotConnInfo) { local = c.Conn.LocalAddr().String() }}
			// A POST, which net/http does not send again by itself.
			r, _ := http.NewRequestWithContext(httptrace.WithClientTrace(t.Context(), trace), http.MethodPost, "http://"+node.HTTPAddr+"/v1/queues/q:pause", nil)
			reply, err := http.DefaultClient.Do(r)
			if err != nil {
				return "", err
			}
			defer reply.Body.Close()
			assert.Equal(t, http.StatusOK, reply.StatusCode)
			return local, errOf(io.ReadAll(reply.Body))
		},
	} {
		seen := map[string]bool{}
		for began := time.Now(); len(seen) < 5; {
			local, err := call()
			require.NoError(t, err, name)
			require.Less(t, time.Since(began), time.Minute, "%s keeps its connection", name)
			seen[local] = true
		}
	}
	assert.NoError(t, watch.Context().Err(), "a call may outlast its connection's age")
}

func TestANewConnectionCutsNoCallOnTheOldOne(t *testing.T) {
	arrived, release := make(chan struct{}), make(chan struct{})
	var first sync.Once
	var old string
	c := connect(t, startProxy(t, startNode(t), func(ctx context.Context, r any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		p, _ := peer.FromContext(ctx)
		first.Do(func() { old = p.Addr.String() })
		if r.(*delaydv1.BatchScheduleTasksRequest).Tasks[0].Id == "slow" {
			close(arrived)
			<-release
		} else if p.Addr.String() == old {
			return nil, status.Error(codes.Unavailable, "the store is away")
		}
		return next(ctx, r)
	}))
	slow := make(chan error)
	go func() {
		request := &delaydv1.BatchScheduleTasksRequest{Queue: "q", Tasks: []*delaydv1.ScheduleTaskRequest{{Id: "slow"}}}
		slow <- errOf(delaydv1.NewTaskServiceClient(c.Conn()).BatchScheduleTasks(t.Context(), request))
	}()
	<-arrived
	assert.NoError(t, errOf(c.Schedule(t.Context(), "q", "moved", time.Hour, nil)))
	close(release)
	assert.NoError(t, <-slow)
}
