package client_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/propagation"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/delayd/delayd/client"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

const patience = 3 * time.Minute

func errOf[T any](_ T, err error) error { return err }

func TestATasksLife(t *testing.T) {
	c, ctx := connect(t, startNode(t)), t.Context()
	first, err := c.Schedule(ctx, "q", "a", 30*time.Minute, []byte("hello"), client.ContentType("text/plain"))
	require.NoError(t, err)
	assert.True(t, first.Created)
	assert.Equal(t, 30*time.Minute, first.Task.DueAt.AsTime().Sub(first.Task.CreatedAt.AsTime()))

	at := time.Now().Add(time.Hour).Truncate(time.Millisecond).UTC()
	again, err := c.ScheduleAt(ctx, "q", "a", at, []byte("hello"))
	require.NoError(t, err)
	assert.False(t, again.Created)

	moved, err := c.RescheduleAt(ctx, "q", "a", at)
	require.NoError(t, err)
	assert.Equal(t, at, moved.DueAt.AsTime())

	outcome, err := c.Cancel(ctx, "q", "a")
	require.NoError(t, err)
	assert.Equal(t, client.Prevented, outcome)
	outcome, err = c.Cancel(ctx, "q", "b", client.AllowMissing())
	require.NoError(t, err)
	assert.Equal(t, client.NotScheduled, outcome)

	stored, err := c.Get(ctx, "q", "a")
	require.NoError(t, err)
	assert.Equal(t, "hello text/plain CANCELLED", fmt.Sprintf("%s %s %s", stored.Payload, stored.ContentType, stored.State))

	for i, c := range []struct{ err, want error }{
		{errOf(c.Schedule(ctx, "q", "a", 0, []byte("other"))), client.ErrPayloadConflict},
		{errOf(c.Schedule(ctx, "missing", "a", 0, nil)), client.ErrQueueNotFound},
		{errOf(c.Schedule(ctx, "q", "c", -time.Second, nil)), client.ErrInvalid},
		{errOf(c.ScheduleAt(ctx, "q", "c", time.Time{}, nil)), client.ErrInvalid},
		{errOf(c.Schedule(ctx, "q", "c", 0, make([]byte, 5<<20))), client.ErrInvalid},
		{errOf(c.Cancel(ctx, "q", "\xff")), client.ErrInvalid},
		{errOf(c.Cancel(ctx, "q", "c")), client.ErrTaskNotFound},
		{errOf(c.Get(ctx, "q", "c")), client.ErrTaskNotFound},
		{errOf(c.Reschedule(ctx, "q", "a", time.Hour)), client.ErrWrongState},
	} {
		assert.ErrorIs(t, c.err, c.want, i)
	}
	assert.Equal(t, codes.NotFound, status.Code(errOf(c.Cancel(ctx, "q", "c"))))

	assert.ErrorIs(t, errOf(c.Erase(ctx, "q", "c")), client.ErrTaskNotFound)
	for id, want := range map[string]client.Outcome{"a": client.Prevented, "c": client.NotScheduled} {
		outcome, err = c.Erase(ctx, "q", id, client.AllowMissing())
		require.NoError(t, err)
		assert.Equal(t, want, outcome)
	}
	stored, err = c.Get(ctx, "q", "a")
	require.NoError(t, err)
	assert.Empty(t, stored.Payload)

	require.NoError(t, c.Close())
	assert.Equal(t, codes.Canceled, status.Code(errOf(c.Cancel(ctx, "q", "a"))), "a closed client fails at once")
}

func TestConcurrentCallsShareBatches(t *testing.T) {
	node := startNode(t)
	for name, test := range map[string]struct {
		calls, size int
		want        []int
	}{
		"count": {calls: 1200, want: []int{200, 1000}},
		"bytes": {calls: 20, size: 256 << 10, want: []int{4, 8, 8}},
	} {
		t.Run(name, func(t *testing.T) {
			sizes, release := make(chan int, 100), make(chan struct{})
			c := connect(t, startProxy(t, node, func(ctx context.Context, r any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
				sizes <- len(r.(*delaydv1.BatchScheduleTasksRequest).Tasks)
				<-release
				return next(ctx, r)
			}))
			var callers sync.WaitGroup
			schedule := func(id string, delay time.Duration) {
				callers.Go(func() {
					reply, err := c.Schedule(t.Context(), "q", name+id, delay, make([]byte, test.size))
					if delay < 0 {
						assert.ErrorIs(t, err, client.ErrInvalid, "a bad item fails alone")
					} else if assert.NoError(t, err) {
						assert.Equal(t, name+id, reply.Task.Id)
					}
				})
			}
			for i := range client.MaxSenders {
				schedule(fmt.Sprint("lone", i), 0)
				assert.Equal(t, 1, <-sizes, "a lone call leaves at once")
			}
			for i := range test.calls {
				schedule(fmt.Sprint(i), time.Duration(i-1))
			}
			impatient, giveUp := context.WithTimeout(t.Context(), time.Millisecond)
			defer giveUp()
			require.ErrorIs(t, errOf(c.Schedule(impatient, "q", "withdrawn", 0, nil)), context.DeadlineExceeded)
			require.Eventually(t, func() bool { return c.WaitingSchedules("q") == test.calls }, patience, time.Millisecond)
			close(release)
			callers.Wait()

			var got []int
			for len(sizes) > 0 {
				got = append(got, <-sizes)
			}
			slices.Sort(got)
			assert.Equal(t, test.want, got)
		})
	}
}

func TestARetryDoesNotPushTheDeadlineBack(t *testing.T) {
	const held = 300 * time.Millisecond
	node, delays := startNode(t), make(chan time.Duration, 2)
	require.NoError(t, errOf(connect(t, node).Schedule(t.Context(), "q", "a", time.Minute, nil)))
	c := connect(t, startProxy(t, node, func(ctx context.Context, r any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		delays <- r.(*delaydv1.BatchRescheduleTasksRequest).Tasks[0].Delay.AsDuration()
		reply, err := next(ctx, r)
		if len(delays) == 1 {
			time.Sleep(held)
			return nil, status.Error(codes.Unavailable, "the reply was lost")
		}
		return reply, err
	}))
	start := time.Now()
	moved, err := c.Reschedule(t.Context(), "q", "a", time.Hour)
	require.NoError(t, err)
	assert.Equal(t, time.Hour, <-delays)
	assert.Less(t, <-delays, time.Hour-held)
	assert.GreaterOrEqual(t, moved.DueAt.AsTime().UnixMilli(), start.Add(time.Hour).UnixMilli())
}

func TestARetryDoesNotUndoALaterReschedule(t *testing.T) {
	node, later := startNode(t), time.Now().Add(time.Hour).Truncate(time.Millisecond).UTC()
	other := connect(t, node)
	require.NoError(t, errOf(other.Schedule(t.Context(), "q", "a", time.Minute, nil)))
	var tries atomic.Int32
	c := connect(t, startProxy(t, node, func(ctx context.Context, r any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		reply, err := next(ctx, r)
		if tries.Add(1) == 1 {
			assert.NoError(t, errOf(other.RescheduleAt(ctx, "q", "a", later)))
			return nil, status.Error(codes.Unavailable, "the reply was lost")
		}
		return reply, err
	}))
	moved, err := c.Reschedule(t.Context(), "q", "a", 2*time.Second)
	require.NoError(t, err)
	assert.Equal(t, later, moved.DueAt.AsTime())
}

func TestEachCallHasOneRequestIDForAllItsTries(t *testing.T) {
	ids := make(chan string, 12)
	c, ctx := connect(t, startProxy(t, startNode(t), func(ctx context.Context, r any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		switch r := r.(type) {
		case *delaydv1.BatchScheduleTasksRequest:
			ids <- r.Tasks[0].RequestId
		case *delaydv1.BatchRescheduleTasksRequest:
			ids <- r.Tasks[0].RequestId
		case *delaydv1.ReplayTaskRequest:
			ids <- r.RequestId
		}
		if len(ids)%2 == 1 {
			return nil, status.Error(codes.Unavailable, "the request was lost")
		}
		return next(ctx, r)
	})), t.Context()
	for range 2 {
		require.NoError(t, errOf(c.Schedule(ctx, "q", "a", time.Hour, nil)))
		require.NoError(t, errOf(c.Reschedule(ctx, "q", "a", time.Hour)))
		require.ErrorContains(t, errOf(c.Replay(ctx, "q", "a")), "only a DEAD task")
	}
	seen := []string{""}
	for range 6 {
		id := <-ids
		assert.Equal(t, id, <-ids)
		assert.NotContains(t, seen, id)
		seen = append(seen, id)
	}
}

func TestCallsMoveOnFromNodesThatFail(t *testing.T) {
	node, down := startNode(t), listen(t)
	down.Close()
	var frozenCalls atomic.Int32
	frozen := startProxy(t, node, func(ctx context.Context, _ any, _ *grpc.UnaryServerInfo, _ grpc.UnaryHandler) (any, error) {
		frozenCalls.Add(1)
		<-ctx.Done()
		return nil, ctx.Err()
	})
	c := connectWith(t, client.Config{Addresses: []string{down.Addr().String(), frozen, " " + node}, Timeout: 9 * time.Second})
	c.UseNode(0)
	for _, id := range []string{"a", "b", "c"} {
		require.NoError(t, errOf(c.Schedule(t.Context(), "q", id, time.Hour, nil)))
	}
	assert.EqualValues(t, 1, frozenCalls.Load(), "later calls stay on the node that works")

	c = connectWith(t, client.Config{Addresses: []string{down.Addr().String()}, Timeout: 100 * time.Millisecond})
	err := errOf(c.Cancel(t.Context(), "q", "a"))
	require.ErrorIs(t, err, client.ErrUnavailable)
	require.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestTheTokenAndTheTraceTravelOverTLS(t *testing.T) {
	const traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	certified := httptest.NewTLSServer(nil) // for its certificate
	certified.Close()
	address := startProxy(t, startNode(t), func(ctx context.Context, r any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		assert.Equal(t, []string{"Bearer secret"}, metadata.ValueFromIncomingContext(ctx, "authorization"))
		assert.Equal(t, traceparent, r.(*delaydv1.BatchScheduleTasksRequest).Tasks[0].Traceparent)
		return next(ctx, r)
	}, grpc.Creds(credentials.NewServerTLSFromCert(&certified.TLS.Certificates[0])))

	roots := certified.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
	c := connectWith(t, client.Config{Addresses: []string{address}, Token: "secret\n", TLS: &tls.Config{RootCAs: roots}, Timeout: patience})
	ctx := propagation.TraceContext{}.Extract(t.Context(), propagation.MapCarrier{"traceparent": traceparent})
	require.NoError(t, errOf(c.Schedule(ctx, "q", "a", time.Hour, nil)))
}

func TestABadAddressIsNamed(t *testing.T) {
	for _, addresses := range [][]string{nil, {""}, {"localhost"}, {"http://localhost:7070"}, {"a:1,b:2"}} {
		assert.ErrorContains(t, errOf(client.New(client.Config{Addresses: addresses})), `such as "127.0.0.1:7070"`)
	}
}

func TestARescheduleThatWasGivenUpIsCalledOff(t *testing.T) {
	calledOff := make(chan struct{})
	ctx, giveUp := context.WithCancel(t.Context())
	stalled := startProxy(t, startNode(t), func(ctx context.Context, _ any, _ *grpc.UnaryServerInfo, _ grpc.UnaryHandler) (any, error) {
		giveUp()
		<-ctx.Done()
		close(calledOff)
		return nil, ctx.Err()
	})
	c := connectWith(t, client.Config{Addresses: []string{stalled}, Timeout: 24 * time.Hour})
	require.ErrorIs(t, errOf(c.Reschedule(ctx, "q", "a", time.Second)), context.Canceled)
	select {
	case <-calledOff:
	case <-time.After(time.Minute):
		require.Fail(t, "the RPC outlived its caller")
	}
}
