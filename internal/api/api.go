// Package api implements the gRPC services. It translates; the rules live in
// task, intake and store. REST reaches the same code through the gateway.
package api

import (
	"context"
	"time"

	"google.golang.org/grpc"

	"github.com/delayd/delayd/internal/api/access"
	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/store/report"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/upkeep/audit"
	"github.com/delayd/delayd/internal/upkeep/bulk"
	"github.com/delayd/delayd/internal/upkeep/recurring"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// Service is TaskService, QueueService and ScheduleService.
type Service struct {
	delaydv1.UnsafeTaskServiceServer // so that a new RPC without a method fails to compile
	delaydv1.UnsafeQueueServiceServer
	delaydv1.UnsafeScheduleServiceServer

	Store     *store.Store
	Intake    *intake.Intake
	Bulk      *bulk.Runner
	Recurring *recurring.Runner
	// Lease is the dispatcher's, or nil on a node that has none.
	Lease func(ctx context.Context, queue string, most int, wait time.Duration) ([]*task.Task, error)
	// Concurrency is the dispatcher's too.
	Concurrency func(queue string) int
	// QueuesChanged is called after a change to a queue, before the reply.
	QueuesChanged func(context.Context)
	Relays        []Relay
	// Clock is nil except under `delayd dev`.
	Clock Clock

	asked askedQueues
}

// Register adds the services to a server, which must have Statuses among its interceptors.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	delaydv1.RegisterTaskServiceServer(server, s)
	delaydv1.RegisterQueueServiceServer(server, s)
	delaydv1.RegisterScheduleServiceServer(server, s)
	if s.Clock != nil {
		delaydv1.RegisterClockServiceServer(server, clockService{clock: s.Clock})
	}
}

func (s *Service) reports() report.Reader { return report.Reader{Store: s.Store} }

func (s *Service) trail() audit.Trail { return audit.Trail{DB: s.Store.DB} }

// queue looks a queue up by the name in a request's field.
func (s *Service) queue(ctx context.Context, field, name string) (*queue.Queue, error) {
	if err := task.CheckQueueName(field, name); err != nil {
		return nil, err
	}
	return s.Store.Queue(ctx, name)
}

// actor names the caller for the history.
func actor(ctx context.Context) string { return access.Name(ctx) }
