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
	"syscall"
	"time"

	"github.com/delayd/delayd/internal/testenv/sqltap"
	"github.com/delayd/delayd/internal/testenv/throwaway"
	"github.com/delayd/delayd/test/drill/proxy"
)

const (
	nodeCount      = 3
	appConnections = 32
	// storeDelay is what the network adds to each of a node's round trips to MySQL.
	storeDelay = 2 * time.Millisecond
	// patience bounds a wait for a server. It is long because the machine is busy.
	patience = 2 * time.Minute
)

// Rig is one deployment.
type Rig struct {
	Nodes []*Node
	// Store is delayd's database, and App the application's. The rig itself points both at the
	// primary, so that what the drill reads does not depend on how delayd finds it.
	Store, App *sql.DB
	// Tasks has the databases with the task table: Store, or else each shard's.
	Tasks []*sql.DB

	dir      string
	mysql    []*throwaway.Server // as the nodes list them: the first primary, and any replica
	primary  *throwaway.Server
	postgres []*throwaway.Server // the application's one, unless it shares the store's MySQL
	brokers  []*throwaway.Server // all that the backend runs on
	workers  []*throwaway.Server
	shards   []*throwaway.Server
	vitess   *throwaway.Vitess
	tap      *sqltap.Tap // before the first primary, or the vtgate
	// toApp carries App, and faults strike it. toStore carries Store.
	toApp, toStore *proxy.Proxy
	closers        []func()
	deck           []fault
	// failover is set if only the first of the deck is dealt: one loss, which is never healed.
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
// its files in dir, and creates schema in the application's database, which may be on PostgreSQL.
func Start(ctx context.Context, setup, program, dir string, onPostgres bool, schema []string) (_ *Rig, err error) {
	r := &Rig{dir: dir, failover: slices.Contains(Clusters(), setup)}
	defer func() {
		if err != nil {
			err = errors.Join(err, r.SaveLogs())
			r.Close()
		}
	}()
	if err := r.startMySQL(ctx, setup); err != nil {
		return nil, err
	}
	startApp := r.shareMySQL
	if onPostgres {
		startApp = r.startPostgres
	}
	if err := startApp(ctx, append(schema, "CREATE TABLE pulse (id INT PRIMARY KEY, at BIGINT)", "INSERT INTO pulse VALUES (1, 0)")); err != nil {
		return nil, err
	}
	r.Tasks = []*sql.DB{r.Store}
	backendArgs, err := r.startBackend(ctx, setup)
	if err != nil {
		return nil, err
	}
	toMySQL, err := r.tapStore()
	if err != nil {
		return nil, err
	}
	for i := range nodeCount {
		n := &Node{skewFile: filepath.Join(dir, fmt.Sprintf("node-%d.skew", i+1))}
		if n.store, err = r.link(storeDelay, toMySQL...); err != nil {
			return nil, err
		}
		store := mysqlURL(n.store.addrs(), "delayd")
		if r.vitess != nil {
			// With no delay: the vtgate and the tablet are two hops already.
			store = strings.Replace(r.vitess.URL, r.vitess.Addr, r.tap.Addr, 1)
		}
		outbox, err := r.outboxURL(n)
		if err != nil {
			return nil, err
		}
		args := slices.Concat(backendArgs, []string{"--store", store, "--outbox", outbox})
		if len(r.brokers) == 1 {
			if n.broker, err = r.link(0, r.brokers[0].Addr); err != nil {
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
	syscall.Sync() // or writing out the servers' new files would stall their commits under the load
	return r, nil
}

// tapStore puts the tap before the store, and returns the addresses by which nodes reach the MySQL servers.
func (r *Rig) tapStore() (addrs []string, err error) {
	for _, server := range r.mysql {
		addrs = append(addrs, server.Addr)
	}
	store := r.primary.Addr
	if r.vitess != nil {
		store = r.vitess.Addr
	}
	if r.tap, err = sqltap.Start(store); err != nil {
		return nil, err
	}
	if r.closers = append(r.closers, r.tap.Close); r.vitess == nil {
		addrs[0] = r.tap.Addr
	}
	return addrs, nil
}

// SetStoreClock puts the clock that the nodes read ahead by offset. It works only before a change of primary.
func (r *Rig) SetStoreClock(offset time.Duration) { r.tap.SetClock(offset) }

func (r *Rig) startBackend(ctx context.Context, setup string) (args []string, err error) {
	if r.failover {
		return r.startCluster(ctx, setup)
	}
	r.deck = commonFaults()
	if r.postgres != nil {
		r.deck = append(r.deck, postgresCrash())
	}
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

func (r *Rig) link(delay time.Duration, addrs ...string) (all links, err error) {
	for _, addr := range addrs {
		p, err := proxy.Start(addr)
		if err != nil {
			return nil, err
		}
		p.SetDelay(delay)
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
	for i, server := range r.postgres {
		save("postgres", i, server.Logs())
	}
	for i, server := range r.brokers {
		save("broker", i, server.Logs())
	}
	if r.vitess != nil {
		save("vitess", 0, r.vitess.Logs())
	}
	for i, worker := range r.workers {
		save("worker", i, worker.Logs())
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
