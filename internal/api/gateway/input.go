package gateway

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/delayd/delayd/internal/api/apijson"
	"github.com/delayd/delayd/internal/api/inflight"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// input is what a request says, kept until the type of its message is known.
type input struct {
	method string
	path   map[string]string
	query  string
	body   []byte

	writer http.ResponseWriter
	room   *inflight.Room // the body's room, then the reply's
}

type inputKey struct{}

// setInputAside moves the body and the query from a routed request into its context.
func setInputAside(budget *inflight.Budget) runtime.Middleware {
	return func(next runtime.HandlerFunc) runtime.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request, path map[string]string) {
			if answerProbe(r) {
				return
			}
			in := &input{method: r.Method, path: path, query: r.URL.RawQuery, writer: w}
			defer func() { in.room.Release() }()
			var err error
			if in.body, in.room, err = readBody(w, r, budget); err != nil {
				in.body = nil
				refuseBody(w, r, err)
				return
			}
			r = r.WithContext(context.WithValue(r.Context(), inputKey{}, in))
			r.URL, r.Body, r.Form = &url.URL{Path: r.URL.Path}, http.NoBody, url.Values{}
			r.PostForm = r.Form
			next(w, r, path)
		}
	}
}

// inputConn fills each request message from the input that was set aside, makes the call, and finds room for its reply.
type inputConn struct{ Node }

func (c inputConn) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	in := ctx.Value(inputKey{}).(*input)
	defer in.room.Release()
	err := in.fill(request.(proto.Message))
	in.body = nil
	if err != nil {
		return err
	}
	if err := c.Node.Invoke(ctx, method, request, reply, options...); err != nil {
		return err
	}
	if in.room, err = c.Budget().Reply(ctx, proto.Size(reply.(proto.Message))); err != nil {
		return err
	}
	in.room.Watch(func() { _ = http.NewResponseController(in.writer).SetWriteDeadline(time.Now()) })
	return nil
}

func (in *input) fill(request proto.Message) error {
	if err := in.decode(request); err != nil {
		return err
	}
	// So that what GET returned for one queue or schedule can be PUT as another.
	_, isQueue := request.(*delaydv1.Queue)
	_, isSchedule := request.(*delaydv1.Schedule)
	pathWins := isQueue || isSchedule
	m := request.ProtoReflect()
	for _, name := range slices.Sorted(maps.Keys(in.path)) {
		field, value := m.Descriptor().Fields().ByTextName(name), in.path[name]
		if !utf8.ValidString(value) { // gRPC could not carry it
			return task.Invalid(name, "%s in the path is not UTF-8; use A-Z a-z 0-9 . _ -", task.Quote(value))
		}
		if given := m.Get(field).String(); given != "" && given != value && !pathWins {
			return task.Invalid(name, "is %s here but %s in the path; leave it out, or make them agree", task.Quote(given), task.Quote(value))
		}
		m.Set(field, protoreflect.ValueOfString(value))
	}
	return nil
}

// decode reads the body or the query, and refuses fields in the other: a
// ?dry_run=true that went unread would do harm.
func (in *input) decode(request proto.Message) error {
	query, err := url.ParseQuery(in.query)
	if err != nil {
		return task.Invalid("query", "%v; percent-encode each value and join them with &", err)
	}
	if in.method == http.MethodPost || in.method == http.MethodPut {
		if len(query) > 0 {
			first := slices.Min(slices.Collect(maps.Keys(query)))
			return task.Invalid("query", "a %s takes no parameters; put %s in the JSON body", in.method, task.Quote(first))
		}
		return apijson.Unmarshal(in.body, request)
	}
	if apijson.Unmarshal(in.body, &emptypb.Empty{}) != nil {
		return task.Invalid("body", "a %s takes none; put the fields in the query, as in ?name=value", in.method)
	}
	return apijson.UnmarshalQuery(query, request)
}
