package workload

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/base64"
	"net/http/httptest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/delayd/delayd/inbox"
	"github.com/delayd/delayd/outbox"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// transactions is how many the receiver has open at most. The rest of the pool is for the callers.
const transactions = 24

// Schema creates the application's tables. Nothing but the inbox keeps a task out of effects twice.
func Schema(onPostgres bool) []string {
	if onPostgres {
		return []string{outbox.PostgresSchema, inbox.PostgresSchema, "CREATE TABLE effects (queue TEXT NOT NULL, task_id TEXT NOT NULL, replaced BOOLEAN NOT NULL)"}
	}
	return []string{outbox.MySQLSchema, inbox.MySQLSchema,
		"CREATE TABLE effects (n BIGINT AUTO_INCREMENT PRIMARY KEY, queue VARBINARY(64) NOT NULL, task_id VARBINARY(128) NOT NULL, replaced BOOLEAN NOT NULL)"}
}

type node struct {
	delaydv1.TaskServiceClient
	conn *grpc.ClientConn
}

// Config says what a workload runs against.
type Config struct {
	Seed      uint64
	Nodes     []string // gRPC addresses
	DB        *sql.DB  // with the Schema
	Postgres  bool     // DB is PostgreSQL
	Store     *sql.DB  // delayd's
	Retention time.Duration
	Rate      int // tasks a second in the main queue, by which the rest of the load is sized
}

// Start starts the receiver and creates the queues.
func Start(ctx context.Context, config Config) (*Workload, error) {
	secrets := []string{"whsec_" + base64.StdEncoding.EncodeToString([]byte("only for a drill on loopback"))}
	in, err := inbox.New(config.DB, inbox.Config{Secrets: secrets, Postgres: config.Postgres})
	if err != nil {
		return nil, err
	}
	unsigned, err := inbox.New(config.DB, inbox.Config{Unsigned: true, Postgres: config.Postgres})
	if err != nil {
		return nil, err
	}
	w := &Workload{seed: config.Seed, rate: config.Rate, db: config.DB, postgres: config.Postgres}
	for _, addr := range config.Nodes {
		conn, err := grpc.NewClient(addr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithConnectParams(grpc.ConnectParams{
			Backoff: backoff.Config{BaseDelay: 200 * time.Millisecond, Multiplier: 1, MaxDelay: time.Second}, MinConnectTimeout: 5 * time.Second,
		}))
		if err != nil {
			return nil, err
		}
		w.nodes = append(w.nodes, node{delaydv1.NewTaskServiceClient(conn), conn})
	}
	w.receiver = &receiver{
		w: w, inbox: in.Handler(w.applyOne), batchInbox: in.BatchHandler(w.apply), workersInbox: unsigned.Handler(w.applyOne),
		slots: make(chan struct{}, transactions), line: make(chan struct{}, lineWorkers),
	}
	if w.receiver.door, err = newDoor(); err != nil {
		return nil, err
	}
	w.receiver.Server = httptest.NewServer(w.receiver)
	if err := cmp.Or(w.createQueues(ctx, config, secrets), w.readQueueNames(ctx, config.Store)); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Close waits for the callbacks that are being answered. Stop the nodes first.
func (w *Workload) Close() {
	w.receiver.Close()
	w.receiver.door.socket.Close()
	for _, n := range w.nodes {
		n.conn.Close()
	}
}
