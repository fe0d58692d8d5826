// Package rig starts three delayd nodes and the servers under them, and breaks them.
package rig

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/dburl"
	"github.com/delayd/delayd/internal/testenv/throwaway"
	"github.com/delayd/delayd/test/drill/proxy"
)

const (
	nodeCount = 3
	// patience bounds a wait for a server. It is long because the machine is busy.
	patience = 2 * time.Minute
	// login is for loopback, where a primary and its replica must have the same.
	login = "drill:drill"
)

// Rig is one deployment.
type Rig struct {
	Nodes []*Node
	// Store is a direct connection to delayd's database. App is the application's, through a proxy.
	Store, App *sql.DB

	dir      string
	mysql    []*throwaway.Server // the primary first
	brokers  []*throwaway.Server // all that the backend runs on
	appLinks links
	closers  []func()
	deck     []fault
	// failover is set if the deck is one loss, which is never healed.
	failover bool
}

// Node is a delayd process that reaches MySQL, and a single broker, through proxies of its own.
type Node struct {
	*throwaway.Node
	store, broker links
	skewFile      string
}

// links are proxies that are broken together.
type links []*proxy.Proxy

// Start runs program on a setup: a backend's name, or one of Clusters. It keeps
// its files in dir, and creates schema in the application's database.
func Start(ctx context.Context, setup, program, dir string, schema []string) (_ *Rig, err error) {
	r := &Rig{dir: dir, failover: slices.Contains(Clusters(), setup)}
	defer func() {
		if err != nil {
			err = errors.Join(err, r.SaveLogs())
			r.Close()
		}
	}()
	if err := r.startMySQL(ctx, setup == mysqlFailover, schema); err != nil {
		return nil, err
	}
	backendArgs, err := r.startBackend(ctx, setup)
	if err != nil {
		return nil, err
	}
	for i := range nodeCount {
		n := &Node{skewFile: filepath.Join(dir, fmt.Sprintf("node-%d.skew", i+1))}
		if n.store, err = r.link(r.mysql); err != nil {
			return nil, err
		}
		args := slices.Concat(backendArgs, []string{"--store", mysqlURL(n.store.addrs(), "delayd"), "--outbox", mysqlURL(n.store.addrs(), "shop")})
		if len(r.brokers) == 1 {
			if n.broker, err = r.link(r.brokers); err != nil {
				return nil, err
			}
			url := strings.Replace(r.brokers[0].URL, r.brokers[0].Addr, n.broker[0].Addr, 1)
			args = append(args, "--redis", url, "--amqp", url) // a backend reads only its own
		}
		if n.Node, err = throwaway.StartNode(program, []string{"DELAYD_CLOCK_SKEW_FILE=" + n.skewFile}, args...); err != nil {
			return nil, err
		}
		r.Nodes, r.closers = append(r.Nodes, n), append(r.closers, n.Close)
	}
	return r, nil
}

func (r *Rig) startBackend(ctx context.Context, setup string) (args []string, err error) {
	if r.failover {
		return r.startCluster(ctx, setup)
	}
	r.deck = commonFaults()
	switch setup {
	case "zset", "expiry":
		r.deck = append(r.deck, redisFaults()...)
		_, err = r.startRedis("--notify-keyspace-events", "Ex")
	case "dlx":
		r.deck = append(r.deck, rabbitFaults()...)
		_, err = r.start(&r.brokers, throwaway.RabbitMQ)
	}
	return []string{"--backend", setup}, err
}

func (r *Rig) start(into *[]*throwaway.Server, kind throwaway.Kind, options ...string) (*throwaway.Server, error) {
	if err := kind.Install(); err != nil {
		return nil, err
	}
	server, err := kind.Start(options...)
	if err == nil {
		*into, r.closers = append(*into, server), append(r.closers, server.Close)
	}
	return server, err
}

func (r *Rig) startRedis(options ...string) (*throwaway.Server, error) {
	return r.start(&r.brokers, throwaway.Redis, options...)
}

func (r *Rig) startMySQL(ctx context.Context, replicated bool, schema []string) (err error) {
	// A commit is flushed before its reply, as by default. A binary log is needed only to replicate.
	options := []string{"--skip-log-bin"}
	if replicated {
		options = replication(1, "source")
	}
	primary, err := r.start(&r.mysql, throwaway.MySQL, append(options, "--performance-schema=0", "--max-connections=1000")...)
	if err == nil && replicated {
		err = r.startReplica(ctx, primary)
	}
	if err == nil {
		err = administer(ctx, primary, slices.Concat([]string{
			"CREATE USER drill IDENTIFIED BY 'drill'", "GRANT ALL ON *.* TO drill", "CREATE DATABASE shop", "USE shop",
			"CREATE TABLE pulse (id INT PRIMARY KEY, at BIGINT)",
		}, schema)...)
	}
	if err == nil {
		r.appLinks, err = r.link(r.mysql)
	}
	if err != nil {
		return err
	}
	var direct []string
	for _, server := range r.mysql {
		direct = append(direct, server.Addr)
	}
	if r.Store, err = r.open(mysqlURL(direct, "delayd"), 4); err == nil {
		r.App, err = r.open(mysqlURL(r.appLinks.addrs(), "shop"), 32)
	}
	return err
}

func mysqlURL(addrs []string, database string) string {
	return fmt.Sprintf("mysql://%s@%s/%s", login, strings.Join(addrs, ","), database)
}

func (r *Rig) open(url string, connections int) (*sql.DB, error) {
	database, err := dburl.Parse(url)
	if err != nil {
		return nil, err
	}
	db := database.Open(connections)
	r.closers = append(r.closers, func() { db.Close() })
	return db, nil
}

// administer runs statements in one session of one server.
func administer(ctx context.Context, server *throwaway.Server, statements ...string) error {
	db, err := throwaway.OpenSQL(server.URL)
	if err != nil {
		return err
	}
	defer db.Close()
	for _, statement := range statements {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("%.40s: %w", statement, err)
		}
	}
	return nil
}

func (r *Rig) link(servers []*throwaway.Server) (all links, err error) {
	for _, server := range servers {
		p, err := proxy.Start(server.Addr)
		if err != nil {
			return nil, err
		}
		all, r.closers = append(all, p), append(r.closers, p.Close)
	}
	return all, nil
}

func (l links) addrs() (addrs []string) {
	for _, p := range l {
		addrs = append(addrs, p.Addr)
	}
	return addrs
}

// SaveLogs copies every process's log into the rig's folder.
func (r *Rig) SaveLogs() (err error) {
	save := func(name string, i int, log string) {
		err = errors.Join(err, os.WriteFile(filepath.Join(r.dir, fmt.Sprintf("%s-%d.log", name, i+1)), []byte(log), 0o600))
	}
	for i, n := range r.Nodes {
		save("node", i, n.Logs())
	}
	for i, server := range r.mysql {
		save("mysql", i, server.Logs())
	}
	for i, server := range r.brokers {
		save("broker", i, server.Logs())
	}
	return err
}

// Close ends every process, and deletes its data.
func (r *Rig) Close() {
	for _, closer := range slices.Backward(r.closers) {
		closer()
	}
}

// await tries until there is no error, and returns the last if that takes too long.
func await(ctx context.Context, what string, try func() error) error {
	deadline := time.Now().Add(patience)
	for {
		err := try()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) || !sleep(ctx, 200*time.Millisecond) {
			return fmt.Errorf("waiting for %s: %.200s", what, err.Error()) // which may quote a whole log
		}
	}
}

// sleep reports whether ctx is still live.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
