package harness

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/internal/testenv/throwaway"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// delaydConfig is how a row runs delayd.
type delaydConfig struct {
	backend string
	sqlite  bool
	pull    bool
	exact   bool
	batch   int32 // the queue's max_batch
	groups  int64 // if any, the queue is fair, and its tasks are spread over so many
	nodes   int
	shards  int // of a Vitess, if any
	mysqld  []string

	binary, storeOptions string
	flags, env           []string

	addresses []string // of a deployment that runs already
	tls       bool
}

func delaydRows() []Row {
	var rows []Row
	for _, backend := range []string{"wheel", "heap", "zset", "dlx", "dbpoll", "expiry"} {
		rows = append(rows, Row{Name: backend, About: "delayd on MySQL with --backend " + backend, delayd: &delaydConfig{backend: backend, nodes: 1}})
	}
	return append(append(rows, vitessRows()...),
		Row{Name: "wheel-tuned", About: "the wheel, on MySQL with " + strings.Join(TunedMySQL, " "),
			delayd: &delaydConfig{backend: "wheel", nodes: 1, mysqld: TunedMySQL}},
		Row{Name: "exact", About: "the wheel and a queue with exact: true", delayd: &delaydConfig{backend: "wheel", nodes: 1, exact: true}},
		Row{Name: "batch", About: "the wheel and a queue with max_batch: 200", delayd: &delaydConfig{backend: "wheel", nodes: 1, batch: 200}},
		Row{Name: "batch-full", About: "the wheel and a queue with max_batch: 1000", delayd: &delaydConfig{backend: "wheel", nodes: 1, batch: 1000}},
		Row{Name: "fair", About: "the wheel and a fair queue, with its tasks in 1,000 groups", delayd: &delaydConfig{backend: "wheel", nodes: 1, groups: 1000}},
		Row{Name: pullRow, About: "the wheel and a pull queue, with one worker process on the Go client, holding up to 1,000 tasks",
			Work: pullWork, delayd: &delaydConfig{backend: "wheel", nodes: 1, pull: true}},
		Row{Name: "sqlite", About: "delayd on SQLite with the wheel", delayd: &delaydConfig{backend: "wheel", nodes: 1, sqlite: true}},
		Row{Name: "three-nodes", About: "three delayd nodes with the wheel on one MySQL, sharing the calls; 64 callbacks in flight on each",
			delayd: &delaydConfig{backend: "wheel", nodes: 3}})
}

// delayd is the System of every row that is not a peer.
type delayd struct {
	delaydConfig
	mysql        *MySQL
	broker       *throwaway.Server // the backend's server, if it has one
	dir          string            // holds the SQLite file and the CPU profile
	running      []*throwaway.Node
	clients      []*client.Client
	vitess       *throwaway.Vitess
	shardServers []*MySQL
	worker       Worker // of a pull queue

	queue, callback string
	spread          func(Task) string          // if set, it chooses each batched task's queue
	backlog         struct{ stored, sent int } // of the neighbouring queue
}

func openDelayd(config delaydConfig, mysqld []string) (_ System, err error) {
	d := &delayd{delaydConfig: config, queue: "bench-" + strings.ToLower(rand.Text()[:8])}
	defer func() {
		if err != nil {
			d.Close()
		}
	}()
	if d.dir, err = os.MkdirTemp("", "delayd-bench-"); err != nil {
		return nil, err
	}
	if d.addresses == nil && !d.sqlite {
		if d.mysql, err = StartMySQL(slices.Concat(d.mysqld, mysqld)); err != nil {
			return nil, err
		}
	}
	// These servers hold only hints, so they run with their defaults.
	switch d.backend {
	case "zset":
		d.broker, err = StartServer(throwaway.Redis)
	case "expiry":
		d.broker, err = StartServer(throwaway.Redis, "--notify-keyspace-events", "Ex")
	case "dlx":
		d.broker, err = StartServer(throwaway.RabbitMQ)
	}
	return d, err
}

// StartServer starts a server, after installing it if need be.
func StartServer(kind throwaway.Kind, options ...string) (*throwaway.Server, error) {
	if err := kind.Install(); err != nil {
		return nil, err
	}
	return kind.Start(options...)
}

func (d *delayd) Start(ctx context.Context, callback string) error {
	args := []string{"--backend", d.backend}
	if d.backend == "dlx" {
		args = append(args, "--amqp", d.broker.URL)
	} else if d.broker != nil {
		args = append(args, "--redis", d.broker.URL)
	}
	if err := d.start(ctx, callback, args); err != nil || !d.pull {
		return err
	}
	return d.startWorker(ctx, callback)
}

func (d *delayd) start(ctx context.Context, callback string, backendArgs []string) error {
	store := "sqlite:" + filepath.Join(d.dir, "delayd.db")
	if d.mysql != nil {
		store = d.mysql.URL
	}
	if d.shards > 0 {
		if d.vitess == nil {
			if err := d.startVitess(ctx); err != nil {
				return err
			}
		}
		store = d.vitess.URL
	}
	if d.storeOptions != "" {
		store += "?" + d.storeOptions
	}
	addresses := slices.Clone(d.addresses)
	for range d.nodes {
		node, err := throwaway.StartNode(d.binary, append([]string{"PROFILE_FILE=" + d.profileFile()}, d.env...),
			slices.Concat([]string{"--store", store}, backendArgs, d.flags)...)
		if err != nil {
			return err
		}
		d.running, addresses = append(d.running, node), append(addresses, node.GRPCAddr)
	}
	for _, address := range addresses {
		config := client.Config{Addresses: []string{address}}
		if d.addresses != nil {
			config.Token = os.Getenv("DELAYD_TOKEN")
		}
		if d.tls {
			config.TLS = &tls.Config{}
		}
		c, err := client.New(config)
		if err != nil {
			return err
		}
		d.clients = append(d.clients, c)
	}
	if callback == d.callback { // a restart
		return nil
	}
	d.callback = callback
	return d.putQueue(ctx, d.queue, callback)
}

func (d *delayd) putQueue(ctx context.Context, name, callback string) error {
	if d.pull && name == d.queue {
		return d.putPullQueue(ctx)
	}
	_, err := d.clients[0].PutQueue(ctx, d.pushQueue(name, callback))
	return err
}

func (d *delayd) pushQueue(name, callback string) *delaydv1.Queue {
	return &delaydv1.Queue{
		Name: name, Http: &delaydv1.HttpTarget{Url: callback}, MaxConcurrency: Callers, Exact: d.exact, MaxBatch: d.batch, Fair: d.groups > 0,
	}
}

func (d *delayd) queues() delaydv1.QueueServiceClient {
	return delaydv1.NewQueueServiceClient(d.clients[0].Conn())
}

func (d *delayd) Stop() (err error) {
	defer d.Kill()
	err = d.worker.Stop()
	if d.addresses != nil && d.clients != nil {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		_, err = d.queues().DeleteQueue(ctx, &delaydv1.DeleteQueueRequest{Name: d.queue, Force: true})
		d.callback = ""
	}
	for _, node := range d.running {
		if stopErr := node.Stop(); stopErr != nil {
			err = errors.Join(err, fmt.Errorf("delayd: %w\n%s", stopErr, node.Logs()))
		}
	}
	return err
}

func (d *delayd) Kill() {
	d.worker.Kill()
	for _, node := range d.running {
		node.Close()
	}
	for _, c := range d.clients {
		c.Close()
	}
	d.running, d.clients = nil, nil
}

// Reset makes a new deployment, which ignores the hints of the old one.
func (d *delayd) Reset(ctx context.Context) error {
	d.callback = ""
	d.stopVitess()
	if d.mysql == nil {
		return errors.Join(os.RemoveAll(d.dir), os.Mkdir(d.dir, 0o700))
	}
	if d.broker != nil && d.backend != "dlx" {
		if err := FlushRedis(ctx, d.broker.Addr); err != nil {
			return err
		}
	}
	return d.mysql.session(ctx, "DROP DATABASE delayd", "CREATE DATABASE delayd")
}

func (d *delayd) Close() {
	d.Kill()
	d.stopVitess()
	for _, server := range d.shardServers {
		server.Close()
	}
	if d.mysql != nil {
		d.mysql.Close()
	}
	if d.broker != nil {
		d.broker.Close()
	}
	os.RemoveAll(d.dir)
}

func (d *delayd) Pids() map[string][]int {
	pids := map[string][]int{}
	for _, node := range d.running {
		pids["service"] = append(pids["service"], node.Pid())
	}
	if d.worker.process != nil {
		pids["service"] = append(pids["service"], d.worker.process.Pid())
	}
	if d.mysql != nil {
		pids["store"] = []int{d.mysql.Pid()}
	}
	if d.broker != nil {
		pids["backend"] = []int{d.broker.Pid()}
	}
	return pids
}
