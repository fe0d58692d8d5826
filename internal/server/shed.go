package server

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"time"

	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
)

// This file sends callers to other nodes. A load balancer picks a node for each
// connection, so a caller stays where it is until its connection ends.

// defaultConnectionAge is how soon callers spread again after a rollout. Each pays a handshake that often.
const defaultConnectionAge = time.Minute

func (f *front) connectionAge() time.Duration {
	return cmp.Or(f.config.ConnectionAge, defaultConnectionAge)
}

type connectedAt struct{}

func stampConnection(ctx context.Context, _ net.Conn) context.Context {
	return context.WithValue(ctx, connectedAt{}, time.Now())
}

// shedConnections makes a reply the last of its connection, if that is old or the node is not ready.
// Under HTTP/2 the header becomes a GOAWAY, which can cross a request on its way. Not every
// client sends that one again, so it is used only when the request would fail here anyway.
func (f *front) shedConnections(next http.Handler, st *store.Store) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		age := time.Since(r.Context().Value(connectedAt{}).(time.Time))
		if st.Err() != nil || r.ProtoMajor == 1 && (age > f.connectionAge() || f.draining.Load()) {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
	})
}

// drain tells load balancers and workers that the node is stopping. It goes on taking calls.
func (f *front) drain() {
	f.draining.Store(true)
	f.health.Shutdown()
}

type leaseFunc = func(ctx context.Context, queue string, most int, wait time.Duration) ([]*task.Task, error)

// untilDraining refuses leases on a node that is stopping. Given an empty reply, a worker would ask again at once.
func (f *front) untilDraining(lease leaseFunc) leaseFunc {
	return func(ctx context.Context, queue string, most int, wait time.Duration) ([]*task.Task, error) {
		if f.draining.Load() {
			return nil, task.Refuse(task.NotDispatching, "this node is stopping, and so leases nothing; ask another, or try again")
		}
		return lease(ctx, queue, most, wait)
	}
}
