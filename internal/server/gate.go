package server

import (
	"context"
	"net/http"
	"time"

	"google.golang.org/grpc/tap"

	"github.com/delayd/delayd/internal/api"
	"github.com/delayd/delayd/internal/api/access"
	"github.com/delayd/delayd/internal/task"
)

// A health check needs no token. These bound what strangers can make a node hold.
const (
	openCalls       = 16
	openCallTimeout = 5 * time.Second
)

// admit runs on a gRPC call's headers, before its message is read. It must not block.
func (f *front) admit(ctx context.Context, call *tap.Info) (context.Context, error) {
	if f.config.Tokens == nil {
		return ctx, nil
	}
	var authorization string
	if values := call.Header["authorization"]; len(values) > 0 {
		authorization = values[0]
	}
	if access.IsOpen(call.FullMethodName) {
		if f.config.Tokens.Check(authorization) == nil {
			return ctx, nil // strangers must not crowd out a client's health checks
		}
		return f.admitOpen(ctx)
	}
	ctx, err := f.config.Tokens.Admit(ctx, call.FullMethodName, authorization)
	if err != nil {
		f.calls.refused(ctx, err)
	}
	return ctx, api.Status(err)
}

func (f *front) admitOpen(ctx context.Context) (context.Context, error) {
	if f.openCalls.Add(1) > openCalls {
		f.openCalls.Add(-1)
		return ctx, api.Status(task.Refuse(task.Overloaded, "too many health checks are in flight; try again"))
	}
	ctx, cancel := context.WithTimeout(ctx, openCallTimeout)
	context.AfterFunc(ctx, func() {
		cancel()
		f.openCalls.Add(-1)
	})
	return ctx, nil
}

// admitREST turns strangers away before the body is read. The rest is decided by admit, further in.
func (f *front) admitREST(r *http.Request) (err error) {
	if f.config.TLS != nil && f.config.TLS.ClientCAs != nil && len(r.TLS.VerifiedChains) == 0 {
		err = task.Refuse(task.Unauthenticated, "a client certificate is required; present one that the --tls-client-ca has signed")
	} else if f.config.Tokens != nil {
		err = f.config.Tokens.Check(r.Header.Get("Authorization"))
	}
	if err != nil {
		f.calls.refused(r.Context(), err, "peer", r.RemoteAddr)
	}
	return err
}
