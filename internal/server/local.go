package server

import (
	"context"
	"errors"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"
	"google.golang.org/protobuf/proto"

	"github.com/delayd/delayd/internal/api/inflight"
)

// local is REST's way to the services. It passes the same checks as gRPC, but
// copies no message, and returns only when the call's work has ended.
type local struct {
	admit     tap.ServerInHandle
	intercept grpc.UnaryServerInterceptor
	budget    *inflight.Budget
	methods   map[string]localMethod
	running   sync.RWMutex // each call reads
}

type localMethod struct {
	service any
	handler grpc.MethodHandler
}

// RegisterService implements grpc.ServiceRegistrar.
func (l *local) RegisterService(desc *grpc.ServiceDesc, service any) {
	for _, method := range desc.Methods {
		l.methods["/"+desc.ServiceName+"/"+method.MethodName] = localMethod{service, method.Handler}
	}
}

// Budget implements gateway.Node.
func (l *local) Budget() *inflight.Budget { return l.budget }

// Invoke implements gateway.Node.
func (l *local) Invoke(ctx context.Context, name string, request, reply any, _ ...grpc.CallOption) error {
	l.running.RLock()
	defer l.running.RUnlock()
	header, _ := metadata.FromOutgoingContext(ctx)
	ctx = metadata.NewIncomingContext(metadata.NewOutgoingContext(ctx, nil), header)
	ctx, err := l.admit(ctx, &tap.Info{FullMethodName: name, Header: header})
	if err != nil {
		return err
	}
	method := l.methods[name]
	result, err := method.handler(method.service, ctx, func(into any) error {
		share(into, request)
		return nil
	}, l.intercept)
	if err != nil && ctx.Err() != nil {
		return status.FromContextError(ctx.Err()).Err()
	} else if err != nil {
		return err
	}
	share(reply, result)
	return nil
}

// NewStream implements gateway.Node.
func (*local) NewStream(context.Context, *grpc.StreamDesc, string, ...grpc.CallOption) (grpc.ClientStream, error) {
	return nil, errors.New("REST has no streams")
}

// drain returns when the calls in flight have ended.
func (l *local) drain() {
	l.running.Lock()
	defer l.running.Unlock()
}

// share gives an empty message the fields of another, without copying what they hold.
func share(empty, full any) {
	into := empty.(proto.Message).ProtoReflect()
	for field, value := range full.(proto.Message).ProtoReflect().Range {
		into.Set(field, value)
	}
}
