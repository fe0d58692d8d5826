package client

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// maxReply leaves room for a full page of tasks.
const maxReply = 16 << 20

// nodes sends every call to one node until that fails. gRPC's own balancers
// would keep using a node that is connected but frozen, or cut off from its store.
type nodes struct {
	conns    []*grpc.ClientConn
	current  atomic.Uint32 // modulo len(conns)
	token    string
	patience time.Duration
}

// promptly marks a call that a healthy node answers within the patience.
type promptly struct{ grpc.EmptyCallOption }

func dial(config Config, patience time.Duration) (*nodes, error) {
	if len(config.Addresses) == 0 {
		return nil, errors.New(`delayd: Addresses is empty; give a node's gRPC address, such as "127.0.0.1:7070"`)
	}
	security := insecure.NewCredentials()
	if config.TLS != nil {
		security = credentials.NewTLS(config.TLS)
	}
	// By default gRPC would wait up to two minutes to notice that a node is back.
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = minBackoff, maxBackoff

	n := &nodes{token: strings.TrimSpace(config.Token), patience: patience}
	n.current.Store(rand.Uint32()) // it only spreads the load
	for _, address := range config.Addresses {
		address = strings.TrimSpace(address)
		if _, _, err := net.SplitHostPort(address); err != nil || strings.Contains(address, "/") {
			return nil, errors.Join(fmt.Errorf(`delayd: Addresses: %q is not one host:port, such as "127.0.0.1:7070"`, address), n.close())
		}
		conn, err := grpc.NewClient(address,
			grpc.WithTransportCredentials(security),
			grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: patience}),
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReply)))
		if err != nil {
			return nil, errors.Join(fmt.Errorf("delayd: Addresses: %w", err), n.close())
		}
		n.conns = append(n.conns, conn)
	}
	return n, nil
}

// Invoke makes a unary call.
func (n *nodes) Invoke(ctx context.Context, method string, request, reply any, opts ...grpc.CallOption) error {
	if slices.Contains(opts, grpc.CallOption(promptly{})) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, n.patience)
		defer cancel()
	}
	turn := n.current.Load()
	err := n.conn(turn).Invoke(n.authorize(ctx), method, request, reply, opts...)
	if err == nil {
		return nil
	}
	if code := status.Code(err); code == codes.Unavailable || code == codes.DeadlineExceeded {
		n.leave(turn)
	}
	return errorOf(err)
}

// leave moves on to the next node. Calls that leave together move on by one node, not by one each.
func (n *nodes) leave(turn uint32) { n.current.CompareAndSwap(turn, turn+1) }

// NewStream begins a streaming call, such as a health watch.
func (n *nodes) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	return n.conn(n.current.Load()).NewStream(n.authorize(ctx), desc, method, opts...)
}

func (n *nodes) conn(turn uint32) *grpc.ClientConn {
	return n.conns[uint(turn)%uint(len(n.conns))]
}

func (n *nodes) authorize(ctx context.Context) context.Context {
	if n.token == "" {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+n.token)
}

func (n *nodes) close() error {
	var err error
	for _, conn := range n.conns {
		err = errors.Join(err, conn.Close())
	}
	return err
}
