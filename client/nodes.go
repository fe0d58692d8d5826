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
	links    []*link
	current  atomic.Uint32 // modulo len(links)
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
		l, err := newLink(address,
			grpc.WithTransportCredentials(security),
			grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: patience}),
			// A name may have an address for each node, and by default gRPC always takes the first.
			grpc.WithDefaultServiceConfig(`{"loadBalancingConfig": [{"pick_first": {"shuffleAddressList": true}}]}`),
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReply)))
		if err != nil {
			return nil, errors.Join(fmt.Errorf("delayd: Addresses: %w", err), n.close())
		}
		n.links = append(n.links, l)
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
	conn, done := n.link(turn).use()
	defer done()
	err := conn.Invoke(n.authorize(ctx), method, request, reply, opts...)
	if err == nil {
		return nil
	}
	if code := status.Code(err); code == codes.Unavailable || code == codes.DeadlineExceeded {
		n.leave(turn)
	}
	return errorOf(err)
}

// leave moves on to the next address, and gives up the connection to this one, which may lead to
// other nodes too. Calls that leave together move on by one address, not by one each.
func (n *nodes) leave(turn uint32) {
	if n.current.CompareAndSwap(turn, turn+1) {
		n.link(turn).renew()
	}
}

// NewStream begins a streaming call, such as a health watch.
func (n *nodes) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	conn, done := n.link(n.current.Load()).use()
	return conn.NewStream(n.authorize(ctx), desc, method, append(slices.Clip(opts), grpc.OnFinish(func(error) { done() }))...)
}

func (n *nodes) link(turn uint32) *link {
	return n.links[uint(turn)%uint(len(n.links))]
}

func (n *nodes) authorize(ctx context.Context) context.Context {
	if n.token == "" {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+n.token)
}

func (n *nodes) close() error {
	var err error
	for _, l := range n.links {
		err = errors.Join(err, l.close())
	}
	return err
}
