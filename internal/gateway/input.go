package gateway

import (
	"context"
	"errors"
	"io"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"unicode/utf8"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/delayd/delayd/internal/apijson"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// input is what a request says, kept until the type of its message is known.
type input struct {
	method string
	path   map[string]string
	query  string
	body   []byte
}

type inputKey struct{}

// setInputAside moves the body and the query from a routed request into its context.
func setInputAside(next runtime.HandlerFunc) runtime.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request, path map[string]string) {
		if answerProbe(r) {
			return
		}
		body, err := readBody(w, r)
		if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
			writeError(w, http.StatusRequestEntityTooLarge, codes.InvalidArgument, task.LimitExceeded,
				"body: is over the limit of 4 MiB; split the batch")
			return
		} else if err != nil {
			writeError(w, http.StatusBadRequest, codes.InvalidArgument, task.InvalidArgument,
				"body: did not arrive whole; send the request again")
			return
		}
		r = r.WithContext(context.WithValue(r.Context(), inputKey{}, &input{r.Method, path, r.URL.RawQuery, body}))
		r.URL, r.Body, r.Form = &url.URL{Path: r.URL.Path}, http.NoBody, url.Values{}
		r.PostForm = r.Form
		next(w, r, path)
	}
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.ContentLength > task.MaxRequest {
		return nil, &http.MaxBytesError{Limit: task.MaxRequest}
	}
	return io.ReadAll(http.MaxBytesReader(w, r.Body, task.MaxRequest))
}

// inputConn fills each request message from the input that was set aside, then sends it.
type inputConn struct{ *grpc.ClientConn }

func (c inputConn) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	if err := ctx.Value(inputKey{}).(*input).fill(request.(proto.Message)); err != nil {
		return err
	}
	// The services bound their own replies.
	return c.ClientConn.Invoke(ctx, method, request, reply, append(options, grpc.MaxCallRecvMsgSize(math.MaxInt32))...)
}

func (in *input) fill(request proto.Message) error {
	if err := in.decode(request); err != nil {
		return err
	}
	// So that what GET returned for one queue can be PUT as another.
	_, pathWins := request.(*delaydv1.Queue)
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
