package target

import (
	"context"
	"crypto/tls"
	"net"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

var badAddress = failed("the queue's address is not valid")

type grpcTarget struct {
	envelope
	conn *grpc.ClientConn // nil if the address is not valid
}

func newGRPC(q *queue.Queue, e envelope, config *tls.Config, names *net.Resolver) *grpcTarget {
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
	return &grpcTarget{envelope: e, conn: conn}
}

func (g *grpcTarget) Close() {
	if g.conn != nil {
		g.conn.Close()
	}
}

func (g *grpcTarget) Deliver(ctx context.Context, a task.Attempt) task.Report {
	if g.conn == nil {
		return badAddress
	}
	if a.Traceparent != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "traceparent", a.Traceparent)
	}
	var receiver peer.Peer
	reply, err := delaydv1.NewCallbackServiceClient(g.conn).Deliver(ctx, g.request(a), grpc.Peer(&receiver))
	if err != nil {
		return g.judgeError(err, receiver)
	}
	switch verdict := reply.GetVerdict().(type) {
	case *delaydv1.DeliverResponse_Never:
		return task.Report{Result: task.Refused, Error: "the receiver said never", Reply: task.Excerpt(verdict.Never)}
	case *delaydv1.DeliverResponse_SnoozeFor:
		return snoozeFor(verdict.SnoozeFor, a.Now)
	case *delaydv1.DeliverResponse_SnoozeUntil:
		return snoozeUntil(verdict.SnoozeUntil, a.Now)
	default:
		return task.Report{Result: task.Accepted}
	}
}

func (g *grpcTarget) DeliverBatch(ctx context.Context, attempts []task.Attempt) task.BatchReport {
	if g.conn == nil {
		return task.BatchReport{Rest: badAddress}
	}
	request := &delaydv1.DeliverBatchRequest{Tasks: make([]*delaydv1.DeliverRequest, len(attempts))}
	for i, a := range attempts {
		request.Tasks[i] = g.request(a)
	}
	var receiver peer.Peer
	reply, err := delaydv1.NewCallbackServiceClient(g.conn).DeliverBatch(ctx, request, grpc.Peer(&receiver), grpc.MaxCallRecvMsgSize(batchReplyLimit))
	if err != nil {
		rest := g.judgeError(err, receiver)
		if status.Code(err) == codes.Unimplemented {
			rest.Error += ": the receiver has no DeliverBatch; add it, or clear the queue's max_batch"
		}
		return task.BatchReport{Rest: rest}
	}
	named := make(namedReports, len(attempts))
	for _, result := range reply.Results {
		named.add(result.Key, judgeResult(result, attempts[0].Now))
	}
	return task.BatchReport{Named: named, Rest: leftOut}
}

func (g *grpcTarget) request(a task.Attempt) *delaydv1.DeliverRequest {
	t, timestamp := a.Task, g.timestamp(a.Now)
	return &delaydv1.DeliverRequest{
		Queue: g.queue, TaskId: t.ID, Key: t.Key, Attempt: int32(t.Attempts), DueAt: timestamppb.New(t.DueAt.Time()),
		Payload: t.Payload, ContentType: t.ContentType, Traceparent: a.Traceparent,
		Timestamp: timestamp, Signature: Sign(g.keys, t.Key, timestamp, t.Payload),
	}
}

// judgeError reports a call that failed. One that never went out has no
// receiver, but that may also have waited for its turn on a busy connection.
func (g *grpcTarget) judgeError(err error, receiver peer.Peer) task.Report {
	report := judgeStatus(status.Convert(err))
	report.Unreachable = report.Unavailable && receiver.Addr == nil && g.conn.GetState() != connectivity.Ready
	return report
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
