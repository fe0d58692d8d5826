package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"github.com/delayd/delayd/internal/api"
	"github.com/delayd/delayd/internal/api/access"
	"github.com/delayd/delayd/internal/api/inflight"
	"github.com/delayd/delayd/internal/loop"
	"github.com/delayd/delayd/internal/observe/metrics"
	"github.com/delayd/delayd/internal/store"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

const (
	// drainCalls is how long a stopping node waits for the calls in flight.
	drainCalls   = 10 * time.Second
	http2Streams = 250
)

// front is the node's listeners.
type front struct {
	config                     Config
	httpListener, grpcListener net.Listener
	failed                     chan error
	calls                      *calls
	audit                      grpc.UnaryServerInterceptor
	openCalls                  atomic.Int32 // in flight with no token
	draining                   atomic.Bool

	http      *http.Server
	grpc      *grpc.Server
	health    *health.Server
	innerConn *local // what REST calls
}

// listen binds both addresses before anything else starts, so that a mistake in one fails at once.
func listen(config Config) (f *front, err error) {
	f = &front{config: config, failed: make(chan error, 2), health: health.NewServer()}
	if f.httpListener, err = bind("--http-addr", config.HTTPAddr, config); err != nil {
		return nil, err
	}
	if f.grpcListener, err = bind("--grpc-addr", config.GRPCAddr, config); err != nil {
		f.httpListener.Close()
		return nil, err
	}
	return f, nil
}

func bind(flag, address string, config Config) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; write host:port, as in 127.0.0.1:7080", flag, err)
	}
	if !config.mayListenOn(resolved.IP) {
		return nil, fmt.Errorf("%s: %q is open to other machines, and authentication is off; give --admin-token or --tokens-file, use 127.0.0.1, or pass --insecure", flag, address)
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return listener, nil
}

func (c Config) mayListenOn(ip net.IP) bool { return ip.IsLoopback() || c.Tokens != nil || c.Insecure }

func (f *front) serve(service *api.Service, st *store.Store, m *metrics.Metrics) error {
	f.calls, f.audit = newCalls(f.config.Log, m), service.Audit
	budget := inflight.New(func(ctx context.Context, err error) { f.calls.refused(ctx, err) })
	f.grpc = f.newGRPC()
	service.Register(bounded{f.grpc, budget, f.calls})
	healthpb.RegisterHealthServer(f.grpc, f.health)
	reflection.Register(f.grpc)

	f.innerConn = &local{admit: f.admit, intercept: f.intercept, budget: budget, methods: map[string]localMethod{}}
	service.Register(f.innerConn)
	handler, err := f.routes(st, m)
	if err != nil {
		return err
	}
	if service.Clock != nil {
		handler = datedBy(service.Clock, handler)
	}
	f.http = &http.Server{
		Handler: f.shedConnections(handler, st), ConnContext: stampConnection,
		TLSConfig: forHTTP(f.config.TLS), ErrorLog: slog.NewLogLogger(f.config.Log.Handler(), slog.LevelDebug),
		MaxHeaderBytes: 64 << 10, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute,
		WriteTimeout: 5 * time.Minute, IdleTimeout: 2 * time.Minute,
		// Requests that wait for room must not use up the window of the connection that they share with others.
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams: http2Streams, MaxReceiveBufferPerStream: inflight.Window,
			MaxReceiveBufferPerConnection: http2Streams * inflight.Window, MaxReadFrameSize: 16 << 10,
		},
	}
	go f.report(func() error { return f.grpc.Serve(f.grpcListener) })
	go f.report(f.serveHTTP)
	return nil
}

func (f *front) serveHTTP() error {
	if f.config.TLS != nil {
		return f.http.ServeTLS(f.httpListener, "", "")
	}
	return f.http.Serve(f.httpListener)
}

func (f *front) newGRPC() *grpc.Server {
	security := insecure.NewCredentials()
	if f.config.TLS != nil {
		security = credentials.NewTLS(f.config.TLS)
	}
	return grpc.NewServer(append(boundedOptions(security),
		grpc.InTapHandle(f.admitGRPC), grpc.UnaryInterceptor(f.intercept),
		grpc.MaxRecvMsgSize(inflight.Window), // for health and reflection, which are outside the budget
		grpc.MaxHeaderListSize(64<<10), grpc.MaxConcurrentStreams(2048),
		// A connection that is too old takes no new calls. With no grace set, those in flight have all the time they need.
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionAge: f.connectionAge(), Time: 2 * time.Minute}),
		grpc.ConnectionTimeout(10*time.Second),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
		grpc.NumStreamWorkers(128), // a call on a warm goroutine does not have to grow a stack
	)...)
}

// intercept is what every call passes, over gRPC and REST alike.
func (f *front) intercept(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	return f.calls.observe(ctx, request, info, func(ctx context.Context, request any) (any, error) {
		return api.Statuses(ctx, request, info, func(ctx context.Context, request any) (any, error) {
			return access.Confine(ctx, request, info, func(ctx context.Context, request any) (any, error) {
				return f.audit(ctx, request, info, handler)
			})
		})
	})
}

func (f *front) report(serve func() error) {
	if err := serve(); err != nil && !errors.Is(err, http.ErrServerClosed) && !errors.Is(err, grpc.ErrServerStopped) {
		f.failed <- err
	}
}

// reportHealth returns the loop that keeps gRPC's health in step with /readyz.
func (f *front) reportHealth(st *store.Store) func(context.Context) {
	services := []string{"", delaydv1.TaskService_ServiceDesc.ServiceName, delaydv1.QueueService_ServiceDesc.ServiceName, delaydv1.ScheduleService_ServiceDesc.ServiceName}
	return func(ctx context.Context) {
		loop.Every(ctx, time.Second, func() {
			status := healthpb.HealthCheckResponse_SERVING
			if st.Err() != nil {
				status = healthpb.HealthCheckResponse_NOT_SERVING
			}
			for _, service := range services {
				f.health.SetServingStatus(service, status)
			}
		})
	}
}

func (f *front) stop() {
	defer f.httpListener.Close()
	defer f.grpcListener.Close()
	if f.http == nil {
		return // it never served
	}
	ctx, cancel := context.WithTimeout(context.Background(), drainCalls)
	defer cancel()
	context.AfterFunc(ctx, f.grpc.Stop)
	var stopping sync.WaitGroup
	stopping.Go(f.grpc.GracefulStop)
	if f.http.Shutdown(ctx) != nil {
		f.http.Close()
	}
	f.innerConn.drain()
	stopping.Wait()
}
