package client

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
)

// minConnectionAge keeps an outage of every node from becoming a storm of handshakes.
const minConnectionAge = 250 * time.Millisecond

// link is the way to one address. A load balancer picks a node for each
// connection, so only a new connection can reach another of its nodes.
type link struct {
	address string
	options []grpc.DialOption

	mu      sync.Mutex
	current *grpc.ClientConn
	since   time.Time
	closed  bool
	calls   map[*grpc.ClientConn]int // in flight, for each connection that is open
}

func newLink(address string, options ...grpc.DialOption) (*link, error) {
	conn, err := grpc.NewClient(address, options...)
	if err != nil {
		return nil, err
	}
	return &link{address: address, options: options, current: conn, since: time.Now(), calls: map[*grpc.ClientConn]int{conn: 0}}, nil
}

// use returns the connection for a call, which stays open until done is called.
func (l *link) use() (conn *grpc.ClientConn, done func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	conn = l.current
	l.calls[conn]++
	return conn, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.calls[conn]--
		l.closeIfDone(conn)
	}
}

// renew gives later calls a new connection, and lets those in flight finish on the old one.
func (l *link) renew() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed || time.Since(l.since) < minConnectionAge {
		return
	}
	conn, err := grpc.NewClient(l.address, l.options...)
	if err != nil {
		return // it only checks its arguments, which newLink has passed
	}
	old := l.current
	l.current, l.since, l.calls[conn] = conn, time.Now(), 0
	l.closeIfDone(old)
}

func (l *link) closeIfDone(conn *grpc.ClientConn) {
	if conn != l.current && l.calls[conn] == 0 {
		delete(l.calls, conn)
		go conn.Close() // it can take seconds if the node is frozen
	}
}

func (l *link) close() (err error) {
	l.mu.Lock()
	l.closed = true
	open := slices.Collect(maps.Keys(l.calls))
	l.mu.Unlock()
	for _, conn := range open {
		err = errors.Join(err, conn.Close())
	}
	return err
}
