package target_test

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"database/sql"
	"errors"
	"net"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/delayd/delayd/inbox"
	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/target"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// These tests put the gRPC and AMQP targets in front of the inbox, as a user would.

const inboxSecret = "whsec_bmV3LW5ldy1uZXctbmV3LW5ldy1uZXct"

func newInbox(t *testing.T) *inbox.Inbox {
	in, err := inbox.New(testenv.OpenApplication(t, testenv.SQLite(t), inbox.MySQLSchema, inbox.SQLiteSchema), inbox.Config{Secrets: []string{inboxSecret}})
	require.NoError(t, err)
	return in
}

func signedTarget(t *testing.T, factory target.Factory, settings queue.Settings) task.Target {
	settings.SigningSecrets, settings.Timeout = []string{inboxSecret}, time.Minute
	made := factory.New(&queue.Queue{Name: "q", Settings: settings})
	t.Cleanup(made.Close)
	return made
}

func newMessage(payload string) inbox.Message {
	return inbox.Message{
		Key: rand.Text(), Payload: []byte(payload), ContentType: "text/plain", Queue: "q", TaskID: "order-1", Attempt: 2,
		DueAt: time.UnixMilli(1800000000123).UTC(), Traceparent: "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01",
	}
}

func sendWithin(timeout time.Duration, to task.Target, m inbox.Message) task.Report {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return to.Deliver(ctx, task.Attempt{Now: task.MillisOf(time.Now()), Traceparent: m.Traceparent, Task: &task.Task{
		ID: m.TaskID, Key: m.Key, Payload: m.Payload, ContentType: m.ContentType, Attempts: m.Attempt, DueAt: task.MillisOf(m.DueAt),
	}})
}

func sendMessage(to task.Target, m inbox.Message) task.Report { return sendWithin(time.Minute, to, m) }

type callbackService struct {
	delaydv1.UnimplementedCallbackServiceServer
	inbox  *inbox.Inbox
	handle inbox.Handler
}

func (s callbackService) Deliver(ctx context.Context, r *delaydv1.DeliverRequest) (*delaydv1.DeliverResponse, error) {
	return s.inbox.ReceiveGRPC(ctx, r, s.handle)
}

func TestGRPCTarget(t *testing.T) {
	later := time.Now().Add(time.Hour).Truncate(time.Millisecond)
	cases := map[string]struct {
		verdict error
		want    task.Report
	}{
		"done":        {nil, task.Report{Result: task.Accepted}},
		"snooze":      {inbox.Snooze(time.Minute), task.Report{Result: task.Snoozed, Snooze: task.When{Delay: time.Minute}}},
		"until":       {inbox.SnoozeUntil(later), task.Report{Result: task.Snoozed, Snooze: task.At(later)}},
		"too long":    {inbox.Snooze(task.MaxDelay + 1), task.Report{Result: task.Failed, Error: "snooze: delay: is over 10 years; give a shorter one"}},
		"never":       {inbox.Never(errors.New("gone")), task.Report{Result: task.Refused, Error: "the receiver said never", Reply: "refused for good: gone"}},
		"error":       {errors.New("order 1"), task.Report{Result: task.Failed, Error: "gRPC Unknown", Reply: "order 1"}},
		"unavailable": {status.Error(codes.Unavailable, ""), task.Report{Result: task.Failed, Error: "gRPC Unavailable", Unavailable: true}},
		"throttled":   {status.Error(codes.ResourceExhausted, ""), task.Report{Result: task.Failed, Error: "gRPC ResourceExhausted", Unavailable: true}},
	}
	certified := httptest.NewTLSServer(nil) // for its certificate
	certified.Close()
	roots := x509.NewCertPool()
	roots.AddCert(certified.Certificate())

	received := make(chan inbox.Message, 100)
	server := grpc.NewServer(grpc.Creds(credentials.NewServerTLSFromCert(&certified.TLS.Certificates[0])), grpc.MaxRecvMsgSize(1000))
	delaydv1.RegisterCallbackServiceServer(server, callbackService{inbox: newInbox(t), handle: func(ctx context.Context, _ *sql.Tx, m inbox.Message) error {
		assert.Equal(t, []string{m.Traceparent}, metadata.ValueFromIncomingContext(ctx, "traceparent"))
		if received <- m; string(m.Payload) == "hang" {
			<-ctx.Done()
			return status.FromContextError(context.DeadlineExceeded).Err()
		}
		return cases[string(m.Payload)].verdict
	}})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	settings := queue.Settings{GRPC: &queue.GRPCTarget{Address: listener.Addr().String(), TLS: true}}
	to := signedTarget(t, target.Factory{Roots: roots}, settings)

	for name, c := range cases {
		m := newMessage(name)
		require.Equal(t, c.want, sendMessage(to, m), name)
		assert.Equal(t, m, <-received)
		assert.Equal(t, c.want, sendMessage(to, m), name)
		if c.verdict != nil {
			assert.Equal(t, m, <-received, "nothing was recorded")
		}
		assert.Empty(t, received)
	}

	large := sendMessage(to, newMessage(strings.Repeat("x", 2000)))
	assert.Equal(t, "gRPC ResourceExhausted", large.Error)
	assert.False(t, large.Unavailable, "one large task is no outage")
	hung := sendWithin(100*time.Millisecond, to, newMessage("hang"))
	assert.True(t, hung.Unavailable && !hung.Unreachable)
	assert.Contains(t, sendMessage(signedTarget(t, target.Factory{}, settings), newMessage("done")).Reply, "certificate")
	unsigned := target.Factory{Roots: roots}.New(&queue.Queue{Name: "q", Settings: queue.Settings{GRPC: settings.GRPC, Timeout: time.Minute}})
	defer unsigned.Close()
	assert.Equal(t, "gRPC Unauthenticated", sendMessage(unsigned, newMessage("done")).Error)
	server.Stop()
	assert.True(t, sendMessage(to, newMessage("done")).Unavailable)
}

func TestAMQPTarget(t *testing.T) {
	url := testenv.RabbitMQ(t)
	conn, err := amqp.Dial(url)
	require.NoError(t, err)
	defer conn.Close()
	channel, err := conn.Channel()
	require.NoError(t, err)
	declare := func(name string, args amqp.Table) string {
		_, err := channel.QueueDeclare(name, false, false, true, false, args)
		require.NoError(t, err)
		return name
	}
	publisher := func(url, exchange, key string) task.Target {
		return signedTarget(t, target.Factory{}, queue.Settings{AMQP: &queue.AMQPTarget{URL: url, Exchange: exchange, RoutingKey: key}})
	}

	t.Run("a message is persistent, keyed, signed and applied once", func(t *testing.T) {
		queue, m, in := declare(rand.Text(), nil), newMessage("\xff"), newInbox(t)
		to := publisher(url, "", queue)
		var applied []inbox.Message
		for range 2 {
			require.Equal(t, task.Report{Result: task.Accepted}, sendMessage(to, m))
			delivery, found, err := channel.Get(queue, true)
			require.NoError(t, err)
			require.True(t, found)
			assert.Equal(t, []any{m.Key, amqp.Persistent, m.ContentType}, []any{delivery.MessageId, delivery.DeliveryMode, delivery.ContentType})
			require.NoError(t, in.ReceiveAMQP(t.Context(), delivery.Headers, delivery.Body, func(_ context.Context, _ *sql.Tx, m inbox.Message) error {
				applied = append(applied, m)
				return nil
			}))
		}
		assert.Equal(t, []inbox.Message{m}, applied)
	})

	t.Run("unroutable messages fail until there is a queue", func(t *testing.T) {
		queue := rand.Text()
		to := publisher(url, "", queue)
		sendMany := func(check func(task.Report)) {
			var attempts sync.WaitGroup
			for range 200 {
				attempts.Go(func() { check(sendMessage(to, newMessage(""))) })
			}
			attempts.Wait()
		}
		sendMany(func(r task.Report) {
			assert.Contains(t, r.Error, "unroutable")
			assert.False(t, r.Unavailable)
		})
		declare(queue, nil)
		sendMany(func(r task.Report) { assert.Equal(t, task.Report{Result: task.Accepted}, r) })
	})

	t.Run("refusals are named", func(t *testing.T) {
		missing := publisher(url, rand.Text(), "key")
		for range 2 {
			report := sendMessage(missing, newMessage(""))
			assert.Contains(t, report.Error, "AMQP 404 NOT_FOUND - no exchange")
			assert.False(t, report.Unavailable)
		}
		full := sendMessage(publisher(url, "", declare(rand.Text(), amqp.Table{"x-max-length": 0, "x-overflow": "reject-publish"})), newMessage(""))
		assert.Contains(t, full.Error, "may be full")
		assert.True(t, full.Unavailable)

		denied := sendMessage(publisher(strings.Replace(url, "@", "hunter2@", 1), "", "key"), newMessage(""))
		assert.Contains(t, denied.Error, "password")
		assert.NotContains(t, denied.Error, "hunter2")
		assert.True(t, denied.Unavailable && denied.Unreachable)
	})

	// A broker with a memory or disk alarm stops reading its publishers' sockets.
	t.Run("an attempt ends on time when the broker stops reading", func(t *testing.T) {
		uri, err := amqp.ParseURI(url)
		require.NoError(t, err)
		var blocked sync.RWMutex
		uri.Port = gatedProxy(t, &blocked, uri)
		to := publisher(uri.String(), "", declare(rand.Text(), nil))
		require.Equal(t, task.Accepted, sendMessage(to, newMessage("")).Result)

		blocked.Lock()
		for round := range 2 { // in the middle of a write, and then of a handshake
			var attempts sync.WaitGroup
			var unreachable atomic.Int32
			for range 4 {
				attempts.Go(func() {
					report := sendWithin(300*time.Millisecond, to, newMessage(strings.Repeat("x", 8<<20)))
					if assert.True(t, report.Unavailable) && report.Unreachable {
						unreachable.Add(1)
					}
				})
			}
			attempts.Wait()
			assert.Equal(t, round == 1, unreachable.Load() == 4, "only the handshake makes no connection")
		}
		blocked.Unlock()
		assert.Equal(t, task.Accepted, sendMessage(to, newMessage("")).Result)
	})
}

// gatedProxy returns the port of a proxy that passes nothing on while gate is locked.
func gatedProxy(t *testing.T, gate *sync.RWMutex, broker amqp.URI) int {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	pass := func(from, to net.Conn) {
		defer to.Close()
		for buffer := make([]byte, 32<<10); ; {
			n, err := from.Read(buffer)
			gate.RLock()
			_, _ = to.Write(buffer[:n])
			if gate.RUnlock(); err != nil {
				return
			}
		}
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.ParseIP(broker.Host), Port: broker.Port}); assert.NoError(t, err) {
				go pass(near, far)
				go pass(far, near)
			}
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}
