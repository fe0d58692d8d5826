// Package service is the frame that both of the shop's services stand in: a
// database with an outbox and an inbox, HTTP routes, and queues in delayd.
package service

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/examples/shop/contract"
	"github.com/delayd/delayd/inbox"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// maxBatch is large enough that a commit costs each order next to nothing, and small enough that no buyer waits long for its locks.
const maxBatch = 200

// Config is what every service needs.
type Config struct {
	DB          string // sqlite:PATH, or a MySQL DSN
	Delayd      client.Config
	CallbackURL string // where delayd reaches this service
	Secret      string // signs the callbacks
}

// Service is an http.Handler, with routes still to be added.
type Service struct {
	http.ServeMux
	DB    *sql.DB
	Inbox *inbox.Inbox

	config    Config
	queues    []*delaydv1.Queue
	schedules []*delaydv1.Schedule
}

// Open opens the service's database, and creates the tables that it lacks.
func Open(ctx context.Context, config Config, tables ...string) (*Service, error) {
	db, err := OpenDB(ctx, config.DB, tables...)
	if err != nil {
		return nil, err
	}
	in, err := inbox.New(db, inbox.Config{Secrets: []string{config.Secret}, Isolation: isolation})
	if err != nil {
		db.Close()
		return nil, fmt.Errorf("SHOP_SECRET: %w", err)
	}
	return &Service{DB: db, Inbox: in, config: config}, nil
}

// Close closes the database.
func (s *Service) Close() error { return s.DB.Close() }

// OnOrder applies each message of a queue once, in a transaction.
func (s *Service) OnOrder(queue string, apply func(context.Context, *sql.Tx, contract.Order) error) {
	s.OnQueue(queue, s.Inbox.Handler(func(ctx context.Context, tx *sql.Tx, m inbox.Message) error {
		var order contract.Order
		if err := m.Decode(&order); err != nil {
			return err
		}
		return apply(ctx, tx, order)
	}))
}

// OnOrders is OnOrder with one transaction for all the messages that are due together.
func (s *Service) OnOrders(queue string, apply func(context.Context, *sql.Tx, ...contract.Order) error) {
	s.OnBatches(queue, s.Inbox.BatchHandler(func(ctx context.Context, tx *sql.Tx, messages []inbox.Message) error {
		orders := make([]contract.Order, len(messages))
		for i, m := range messages {
			if err := m.Decode(&orders[i]); err != nil {
				return err
			}
		}
		return apply(ctx, tx, orders...)
	}))
}

// OnQueue routes a queue's callbacks to a handler.
func (s *Service) OnQueue(queue string, handler http.Handler) {
	s.route(&delaydv1.Queue{Name: queue}, handler)
}

// OnBatches is OnQueue for callbacks that carry many messages.
func (s *Service) OnBatches(queue string, handler http.Handler) {
	s.route(&delaydv1.Queue{Name: queue, MaxBatch: maxBatch}, handler)
}

func (s *Service) route(queue *delaydv1.Queue, handler http.Handler) {
	path := "/callbacks/" + queue.Name
	s.Handle("POST "+path, handler)
	queue.Http = &delaydv1.HttpTarget{Url: s.config.CallbackURL + path}
	queue.SigningSecrets = []string{s.config.Secret}
	// A buyer may be waiting, so the first retry comes soon.
	queue.Retry = &delaydv1.RetryPolicy{MinBackoff: durationpb.New(200 * time.Millisecond)}
	s.queues = append(s.queues, queue)
}

// OnSchedule has delayd call a handler at an interval, through a queue of its own.
func (s *Service) OnSchedule(queue, name string, every time.Duration, handler http.Handler) {
	s.OnQueue(queue, handler)
	s.schedules = append(s.schedules, &delaydv1.Schedule{Queue: queue, Name: name, Every: durationpb.New(every)})
}

// PutQueues tells delayd of the queues and schedules that the service receives. It is safe at every start.
func (s *Service) PutQueues(ctx context.Context) error {
	delayd, err := client.New(s.config.Delayd)
	if err != nil {
		return err
	}
	defer delayd.Close()
	for _, queue := range s.queues {
		if _, err := delayd.PutQueue(ctx, queue); err != nil {
			return fmt.Errorf("create the queue %s: %w", queue.Name, err)
		}
	}
	for _, schedule := range s.schedules {
		if _, err := delayd.PutSchedule(ctx, schedule); err != nil {
			return fmt.Errorf("create the schedule %s: %w", schedule.Name, err)
		}
	}
	return nil
}
