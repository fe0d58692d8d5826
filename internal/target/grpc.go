package target

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

type grpcTarget struct {
	envelope
	conn *grpc.ClientConn // nil if the address is not valid
}

func newGRPC(q *queue.Queue, config *tls.Config, names *net.Resolver) *grpcTarget {
	security := insecure.NewCredentials()
	if q.GRPC.TLS {
		security = credentials.NewTLS(config)
	}
	// By default, attempts could go on failing for two minutes after the receiver is back.
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = 100*time.Millisecond, time.Second

	// The scheme keeps an address from naming another, such as "unix:".
	conn, _ := grpc.NewClient("dns:///"+q.GRPC.Address,
		grpc.WithTransportCredentials(security),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: q.Timeout}),
		// As rare as servers demand. It also has the kernel drop a connection whose peer has vanished.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 6 * time.Minute}),
		grpc.WithResolvers(pollingDNS{names}),
		grpc.WithIdleTimeout(5*time.Minute), // ends the polling too
		grpc.WithDisableServiceConfig(),
		grpc.WithDefaultServiceConfig(`{"loadBalancingConfig": [{"round_robin": {}}]}`),
		grpc.WithUserAgent("delayd"),
		grpc.WithMaxHeaderListSize(replyLimit),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(replyLimit)))
	return &grpcTarget{envelope: newEnvelope(q), conn: conn}
}

func (g *grpcTarget) Close() {
	if g.conn != nil {
		g.conn.Close()
	}
}

func (g *grpcTarget) Deliver(ctx context.Context, a task.Attempt) task.Report {
	if g.conn == nil {
		return failed("the queue's address is not valid")
	}
	t, timestamp := a.Task, a.Now.Time().Unix()
	if a.Traceparent != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "traceparent", a.Traceparent)
	}
	reply, err := delaydv1.NewCallbackServiceClient(g.conn).Deliver(ctx, &delaydv1.DeliverRequest{
		Queue: g.queue, TaskId: t.ID, Key: t.Key, Attempt: int32(t.Attempts), DueAt: timestamppb.New(t.DueAt.Time()),
		Payload: t.Payload, ContentType: t.ContentType, Traceparent: a.Traceparent,
		Timestamp: timestamp, Signature: Sign(g.keys, t.Key, timestamp, t.Payload),
	})
	if err != nil {
		return judgeStatus(status.Convert(err))
	}

	var snooze task.When
	switch verdict := reply.GetVerdict().(type) {
	case *delaydv1.DeliverResponse_Never:
		return task.Report{Result: task.Refused, Error: "the receiver said never", Reply: task.Excerpt(verdict.Never)}
	case *delaydv1.DeliverResponse_SnoozeFor:
		snooze, err = task.When{Delay: verdict.SnoozeFor.AsDuration()}, verdict.SnoozeFor.CheckValid()
	case *delaydv1.DeliverResponse_SnoozeUntil:
		snooze, err = task.At(verdict.SnoozeUntil.AsTime()), verdict.SnoozeUntil.CheckValid()
	default:
		return task.Report{Result: task.Accepted}
	}
	if err := errors.Join(err, snooze.Check(a.Now)); err != nil {
		return failed("snooze: %v", err) // never a success: the receiver meant "not yet"
	}
	return task.Report{Result: task.Snoozed, Snooze: snooze}
}

// judgeStatus keeps the message out of Error, because it may differ for every task.
func judgeStatus(s *status.Status) task.Report {
	report := failed("gRPC %s", s.Code())
	report.Reply = task.Excerpt(s.Message())
	switch s.Code() {
	case codes.Unavailable, codes.DeadlineExceeded:
		report.Unavailable = true
	case codes.ResourceExhausted:
		// gRPC gives the same code to a message that is too large, which is this task's own trouble.
		report.Unavailable = !strings.Contains(s.Message(), "larger than max") && !strings.Contains(s.Message(), "exceeds maximum size")
	}
	return report
}
