// Package dev is a node for an application's tests: the real engine, on a throwaway store whose clock can be moved.
//
// The engine does not know of it. An advance reads from the store what is due and what comes next,
// and wakes tasks as any backend would.
package dev

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/delayd/delayd/internal/api"
	"github.com/delayd/delayd/internal/conn/dburl"
	"github.com/delayd/delayd/internal/relay"
	"github.com/delayd/delayd/internal/server"
	"github.com/delayd/delayd/internal/target"
	"github.com/delayd/delayd/internal/task"
)

// AnyPort is the address of a free port on loopback.
const AnyPort = "127.0.0.1:0"

// Config is the flags of `delayd dev`.
type Config struct {
	HTTPAddr, GRPCAddr string
	Outboxes           []string // URLs
	// Prepare, if set, creates queues through the REST API at a URL, before any outbox is read.
	Prepare func(ctx context.Context, url string) error
	Version string
	Log     *slog.Logger
}

// Node is a running node.
type Node struct {
	*server.Server
	dir   string
	db    *sql.DB // the clock's own connection to the store
	clock *clock
}

// Start returns once the node is serving. ctx bounds only the start.
func Start(ctx context.Context, config Config) (_ *Node, err error) {
	if err := errors.Join(onLoopback("--http-addr", config.HTTPAddr), onLoopback("--grpc-addr", config.GRPCAddr)); err != nil {
		return nil, err
	}
	n := &Node{}
	if n.dir, err = os.MkdirTemp("", "delayd-dev-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, n.Stop())
		}
	}()
	database, err := dburl.Throwaway(ctx, filepath.Join(n.dir, "delayd.db"))
	if err != nil {
		return nil, err
	}
	if config.Prepare != nil {
		if err := prepare(ctx, database, config.Prepare); err != nil {
			return nil, err
		}
	}
	n.db = database.Open(1)
	waker := newWaker(config.Log)
	n.Server, err = server.Start(ctx, server.Config{
		HTTPAddr: config.HTTPAddr, GRPCAddr: config.GRPCAddr, Store: database, Outboxes: config.Outboxes,
		NewBackend: waker.open, Targets: target.Factory{RealTime: true, Log: config.Log}, Version: config.Version, Log: config.Log,
		NewClock: func(service *api.Service, outboxes []*relay.Outbox) api.Clock {
			n.clock = &clock{
				db: n.db, store: service.Store, recurring: service.Recurring, outboxes: outboxes, waker: waker,
				bounds: bounds{attempts: 500, wait: time.Minute}, turn: make(chan struct{}, 1),
			}
			return n.clock
		},
	})
	return n, err
}

// prepare uses a short-lived node with no relay, which would refuse the rows of queues that are yet to be created.
func prepare(ctx context.Context, database *dburl.Database, do func(context.Context, string) error) error {
	quiet := slog.New(slog.DiscardHandler)
	node, err := server.Start(ctx, server.Config{
		HTTPAddr: AnyPort, GRPCAddr: AnyPort, Store: database, NoDispatch: true, NewBackend: newWaker(quiet).open, Log: quiet,
	})
	if err != nil {
		return err
	}
	return errors.Join(do(ctx, "http://"+node.HTTPAddr), node.Stop())
}

// onLoopback leaves a malformed address for the server to refuse.
func onLoopback(flag, address string) error {
	if resolved, err := net.ResolveTCPAddr("tcp", address); err == nil && !resolved.IP.IsLoopback() {
		return task.Invalid(flag, "%s is open to other machines, and this node has no authentication; use 127.0.0.1", task.Quote(address))
	}
	return nil
}

// Now returns the time on the node's clock.
func (n *Node) Now() time.Time { return n.clock.Now().Time() }

// Stop stops the node, and deletes its store.
func (n *Node) Stop() (err error) {
	if n.Server != nil {
		err = n.Server.Stop()
	}
	if n.db != nil {
		err = errors.Join(err, n.db.Close())
	}
	return errors.Join(err, os.RemoveAll(n.dir))
}
