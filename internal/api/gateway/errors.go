package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/delayd/delayd/internal/task"
)

// errorReply is a google.rpc.Status with one ErrorInfo.
type errorReply struct {
	Code    uint32       `json:"code"`
	Message string       `json:"message"`
	Details [1]errorInfo `json:"details"`
}

type errorInfo struct {
	Type   string      `json:"@type"`
	Reason task.Reason `json:"reason"`
	Domain string      `json:"domain"`
}

func writeError(w http.ResponseWriter, httpStatus int, grpcCode codes.Code, reason task.Reason, message string) {
	setHeaders(w.Header())
	if grpcCode == codes.Unauthenticated {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	info := errorInfo{"type.googleapis.com/google.rpc.ErrorInfo", reason, "delayd"}
	_ = encoder.Encode(errorReply{uint32(grpcCode), message, [1]errorInfo{info}}) // numbers and strings
	w.Header().Set("Content-Length", strconv.Itoa(body.Len()))
	w.WriteHeader(httpStatus)
	_, _ = body.WriteTo(w) // fails only if the caller has gone
}

func writeOverloaded(w http.ResponseWriter, err error) {
	writeError(w, http.StatusTooManyRequests, codes.ResourceExhausted, task.Overloaded, err.Error())
}

func handleError(_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, _ *http.Request, err error) {
	if task.ReasonOf(err) == task.Overloaded {
		writeOverloaded(w, err)
		return
	}
	if reason := task.ReasonOf(err); reason != "" { // refused here, before the call
		writeError(w, http.StatusBadRequest, codes.InvalidArgument, reason, err.Error())
		return
	}
	s, ok := status.FromError(err)
	if !ok {
		s = status.FromContextError(err)
	}
	// gRPC's own failures, such as a deadline, bring no reason but their code.
	reason := code.Code(s.Code()).String()
	for _, detail := range s.Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			reason = info.GetReason()
		}
	}
	writeError(w, runtime.HTTPStatusFromCode(s.Code()), s.Code(), task.Reason(reason), s.Message())
}

func handleRoutingError(_ context.Context, mux *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, r *http.Request, _ int) {
	if r.Context().Value(probeKey{}) != nil {
		return
	}
	mend := "an action is a POST with a colon, as in /v1/queues/{queue}/tasks/{id}:cancel, and /openapi.json lists every route"
	if r.Method == http.MethodPost && strings.Contains(strings.ToUpper(r.URL.EscapedPath()), "%3A") {
		mend = `%3A is a colon within a name, so write the one before an action as a plain ":", after escaping the id; ` + mend
	}
	path := task.Quote(r.URL.EscapedPath())
	allowed := strings.Join(allowedMethods(mux, w, r), ", ")
	switch {
	case strings.HasSuffix(r.URL.Path, "/"):
		writeError(w, http.StatusNotFound, codes.NotFound, task.RouteNotFound,
			fmt.Sprintf("there is no route %s %s; drop the last slash, or add the name that belongs after it", r.Method, path))
	case allowed == "":
		writeError(w, http.StatusNotFound, codes.NotFound, task.RouteNotFound, fmt.Sprintf("there is no route %s; %s", path, mend))
	default:
		w.Header().Set("Allow", allowed)
		writeError(w, http.StatusMethodNotAllowed, codes.Unimplemented, task.RouteNotFound,
			fmt.Sprintf("%s takes %s, not %s; %s", path, allowed, r.Method, mend))
	}
}

// The router does not list its routes, so allowedMethods probes it with each
// method. A probe writes nothing and calls nothing.
func allowedMethods(mux http.Handler, w http.ResponseWriter, r *http.Request) []string {
	var allowed []string
	probe := r.WithContext(context.WithValue(r.Context(), probeKey{}, &allowed))
	for _, probe.Method = range []string{http.MethodGet, http.MethodPut, http.MethodPost, http.MethodDelete} {
		mux.ServeHTTP(w, probe)
	}
	return allowed
}

type probeKey struct{}

// answerProbe notes that a probe found a route, and reports whether r is one.
func answerProbe(r *http.Request) bool {
	allowed, ok := r.Context().Value(probeKey{}).(*[]string)
	if ok {
		*allowed = append(*allowed, r.Method)
	}
	return ok
}
