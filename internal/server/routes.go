package server

import (
	"errors"
	"io"
	"net"
	"net/http"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/delayd/delayd/internal/api"
	"github.com/delayd/delayd/internal/api/gateway"
	"github.com/delayd/delayd/internal/console"
	"github.com/delayd/delayd/internal/observe/metrics"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/proto"
)

func (f *front) routes(st *store.Store, m *metrics.Metrics) (http.Handler, error) {
	rest, err := gateway.New(f.innerConn, f.config.NewClock != nil)
	if err != nil {
		return nil, err
	}
	rest = f.noteRefusedREST(gateway.Require(rest, f.admitREST))
	mux := http.NewServeMux()
	mux.Handle("/", rest)
	console.Register(mux)
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.Registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	mux.HandleFunc("GET /openapi.json", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(proto.OpenAPI)
	})
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "ok\n")
	})
	// A backend that is down does not count: tasks are still accepted, and the sweep wakes them.
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if f.draining.Load() {
			http.Error(w, "the node is stopping", http.StatusServiceUnavailable)
			return
		}
		if outage, ok := errors.AsType[*sqldb.Outage](st.Err()); ok {
			http.Error(w, "the store is unavailable: "+outage.Cause.Text, http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	if f.config.Tokens != nil {
		return mux, nil // a browser never adds a bearer token by itself, so another site's page gains nothing
	}
	return gateway.LocalOnly(mux, f.httpListener.Addr().(*net.TCPAddr).IP.IsLoopback()), nil
}

// datedBy puts a moved clock's time in the Date header, from which the command line counts "in 30m".
func datedBy(clock api.Clock, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Date", clock.Now().Time().UTC().Format(http.TimeFormat))
		next.ServeHTTP(w, r)
	})
}
