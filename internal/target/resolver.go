package target

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/resolver"

	"github.com/delayd/delayd/internal/loop"
)

const (
	lookUpEvery   = 2 * time.Second
	lookUpTimeout = 15 * time.Second
)

// pollingDNS tells gRPC a name's addresses as they change. gRPC's own resolver asks again only
// after a connection breaks, and then rarely, so it misses a new replica and is slow to follow a move.
type pollingDNS struct {
	resolver *net.Resolver
}

// Scheme is that of gRPC's own, for which gRPC leaves the name to a proxy, if there is one.
func (pollingDNS) Scheme() string { return "dns" }

func (d pollingDNS) Build(target resolver.Target, conn resolver.ClientConn, _ resolver.BuildOptions) (resolver.Resolver, error) {
	host, port, err := net.SplitHostPort(target.Endpoint())
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	p := &poll{stop: stop}
	p.running.Go(func() { d.follow(ctx, host, port, conn) })
	return p, nil
}

func (d pollingDNS) follow(ctx context.Context, host, port string, conn resolver.ClientConn) {
	var known []string
	for ctx.Err() == nil {
		switch found, err := d.lookUp(ctx, host); {
		case err != nil && known == nil:
			conn.ReportError(err)
		case err != nil: // the addresses that are known may well work
		case !slices.Equal(found, known):
			known = found
			_ = conn.UpdateState(stateOf(found, port)) // it refuses only an empty list
		}
		loop.Sleep(ctx, lookUpEvery)
	}
}

func (d pollingDNS) lookUp(ctx context.Context, host string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, lookUpTimeout)
	defer cancel()
	found, err := d.resolver.LookupHost(ctx, host)
	slices.Sort(found)
	return found, err
}

func stateOf(ips []string, port string) (state resolver.State) {
	for _, ip := range ips {
		state.Endpoints = append(state.Endpoints, resolver.Endpoint{Addresses: []resolver.Address{{Addr: net.JoinHostPort(ip, port)}}})
	}
	return state
}

// poll is one name being followed.
type poll struct {
	stop    context.CancelFunc
	running sync.WaitGroup
}

func (*poll) ResolveNow(resolver.ResolveNowOptions) {}

func (p *poll) Close() {
	p.stop()
	p.running.Wait()
}
