package server

import (
	"cmp"
	"context"
	"net"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/proto"

	"github.com/delayd/delayd/internal/api"
	"github.com/delayd/delayd/internal/api/inflight"
)

// bounded registers services whose requests and replies stay within a budget.
// Its server must have the options from boundedOptions.
type bounded struct {
	server *grpc.Server
	budget *inflight.Budget
	calls  *calls
}

func boundedOptions(security credentials.TransportCredentials) []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.Creds(closable{security}), grpc.ForceServerCodecV2(countingCodec{encoding.GetCodecV2("proto")}),
		// Left to itself, a stream's window grows to hold a whole request that nobody has asked for.
		// A connection's window holds nothing.
		grpc.StaticStreamWindowSize(inflight.Window), grpc.StaticConnWindowSize(16 << 20),
	}
}

// RegisterService implements grpc.ServiceRegistrar.
func (b bounded) RegisterService(desc *grpc.ServiceDesc, service any) {
	wrapped := *desc
	wrapped.Methods = slices.Clone(desc.Methods)
	for i, method := range desc.Methods {
		wrapped.Methods[i].Handler = b.wrap(method.Handler)
	}
	b.server.RegisterService(&wrapped, service)
}

func (b bounded) wrap(handler grpc.MethodHandler) grpc.MethodHandler {
	return func(service any, ctx context.Context, _ func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) { //nolint:revive // gRPC's order
		var request *inflight.Room
		var message any
		defer func() { request.Release() }()
		reply, err := handler(service, ctx, func(into any) (err error) {
			message = into
			request, err = receive(ctx, b.budget, into.(proto.Message))
			return api.Status(err)
		}, intercept)
		if err != nil {
			method, _ := grpc.Method(ctx)
			b.calls.refusedGRPC(ctx, method, message, err)
			return nil, err
		}
		return b.countReply(ctx, reply.(proto.Message))
	}
}

func (b bounded) countReply(ctx context.Context, reply proto.Message) (any, error) {
	room, err := b.budget.Reply(ctx, proto.Size(reply))
	if err != nil || room == nil {
		return reply, api.Status(err)
	}
	// A reply waits for its reader after the call has ended, and only the connection's end drops it.
	caller, _ := peer.FromContext(ctx)
	conn := caller.AuthInfo.(connInfo).conn
	// A compressed copy would wait in place of the bytes that are counted.
	if err := cmp.Or(ctx.Err(), grpc.SetSendCompressor(ctx, encoding.Identity)); err != nil {
		room.Release() // the caller has gone, so the reply will never be marshalled
		return nil, err
	}
	room.Watch(func() { conn.Close() })
	return countedReply{reply, room}, nil
}

type countedReply struct {
	message proto.Message
	room    *inflight.Room
}

// releaser is the pool of one reply's bytes, and so learns when they have been sent or dropped.
type releaser struct {
	mem.NopBufferPool
	room *inflight.Room
}

// Put implements mem.BufferPool.
func (r releaser) Put(*[]byte) { r.room.Release() }

type countingCodec struct{ encoding.CodecV2 }

// Marshal implements encoding.CodecV2.
func (c countingCodec) Marshal(v any) (mem.BufferSlice, error) {
	reply, counted := v.(countedReply)
	if !counted {
		return c.CodecV2.Marshal(v)
	}
	data, err := proto.Marshal(reply.message)
	if err != nil {
		reply.room.Release()
		return nil, err
	}
	return mem.BufferSlice{mem.NewBuffer(&data, releaser{room: reply.room})}, nil
}

// closable lets a call find its connection.
type closable struct {
	credentials.TransportCredentials
}

type connInfo struct {
	credentials.AuthInfo
	conn net.Conn
}

// ServerHandshake implements credentials.TransportCredentials.
func (c closable) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := c.TransportCredentials.ServerHandshake(raw)
	return conn, connInfo{info, raw}, err
}
