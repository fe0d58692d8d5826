// Package gateway serves the gRPC services as REST.
//
// grpc-gateway finds the route and makes the call. The body and the query are
// kept from it and read by apijson, so that both follow the same rules.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/delayd/delayd/internal/api/apijson"
	"github.com/delayd/delayd/internal/api/inflight"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
	routes "github.com/delayd/delayd/proto/gateway/delayd/v1"
)

// Node is the services, and the room that they have for messages.
type Node interface {
	grpc.ClientConnInterface
	Budget() *inflight.Budget
}

// New returns the handler for /v1/. withClock adds the routes of ClockService.
func New(node Node, withClock bool) (http.Handler, error) {
	mux := runtime.NewServeMux(
		runtime.WithMarshalerOption(runtime.MIMEWildcard, &replies{}),
		runtime.WithMiddlewares(setInputAside(node.Budget())),
		runtime.WithIncomingHeaderMatcher(isTraceHeader), // Authorization is always forwarded
		runtime.WithOutgoingHeaderMatcher(func(string) (string, bool) { return "", false }),
		runtime.WithErrorHandler(handleError),
		runtime.WithRoutingErrorHandler(handleRoutingError),
		// An escaped colon belongs to the id, and never starts a verb.
		runtime.WithUnescapingMode(runtime.UnescapingModeAllExceptReserved),
		// curl -d calls its body a form, which would let a POST turn into a GET.
		runtime.WithDisablePathLengthFallback(),
		runtime.WithWriteContentLength(),
	)
	err := errors.Join(
		routes.RegisterQueueServiceHandlerClient(context.Background(), mux, delaydv1.NewQueueServiceClient(inputConn{node})),
		routes.RegisterScheduleServiceHandlerClient(context.Background(), mux, delaydv1.NewScheduleServiceClient(inputConn{node})),
		routes.RegisterTaskServiceHandlerClient(context.Background(), mux, delaydv1.NewTaskServiceClient(inputConn{node})),
	)
	if withClock {
		err = errors.Join(err, routes.RegisterClockServiceHandlerClient(context.Background(), mux, delaydv1.NewClockServiceClient(inputConn{node})))
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		setHeaders(w.Header())
		mux.ServeHTTP(w, r)
	}), err
}

func setHeaders(header http.Header) {
	header.Set("Content-Type", "application/json")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
}

func isTraceHeader(name string) (string, bool) {
	name = strings.ToLower(name)
	return name, name == "traceparent" || name == "tracestate"
}

// replies writes replies with apijson. It is never given a body to read.
type replies struct{ runtime.JSONBuiltin }

func (*replies) Marshal(v any) ([]byte, error) {
	reply, ok := v.(proto.Message)
	if !ok {
		return nil, fmt.Errorf("a reply of type %T is not a message", v)
	}
	text, err := apijson.Marshal(reply)
	return append(text, '\n'), err
}

func (*replies) NewDecoder(io.Reader) runtime.Decoder {
	return runtime.DecoderFunc(func(any) error { return io.EOF })
}
