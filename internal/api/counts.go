package api

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/api/access"
	"github.com/delayd/delayd/internal/store/report"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// countTime is how long CountTasks goes on counting.
const countTime = 2 * time.Second

// GetTotals implements QueueService.
func (s *Service) GetTotals(ctx context.Context, _ *delaydv1.GetTotalsRequest) (*delaydv1.Totals, error) {
	t, err := s.reports().Totals(ctx, access.Prefixes(ctx))
	if err != nil {
		return nil, err
	}
	reply := &delaydv1.Totals{Queues: int64(len(t.Names))}
	figure := func(name string, count report.Count) int64 {
		if count.Capped {
			reply.Capped = append(reply.Capped, name)
		}
		return count.N
	}
	reply.Counts = &delaydv1.Totals_Counts{
		Scheduled: figure("scheduled", t.Scheduled), Running: figure("running", t.Running), Retrying: figure("retrying", t.Retrying), Dead: figure("dead", t.Dead),
	}
	reply.Overdue = figure("overdue", t.Overdue)
	if t.ChartCapped {
		reply.Capped = append(reply.Capped, "due_per_minute")
	}
	for i, m := range t.PerMinute {
		start := timestampOf(t.FirstMinute.Add(time.Duration(i) * time.Minute))
		reply.DuePerMinute = append(reply.DuePerMinute, &delaydv1.Totals_Minute{Start: start, Count: m.All, BusiestQueue: t.Names[m.Busiest], BusiestCount: m.OfBusiest})
	}
	troubles, err := s.Store.Troubles(ctx)
	for _, trouble := range troubles {
		if name := t.Names[trouble.Num]; name != "" && trouble.Failing(s.Store.Now()) {
			reply.FailingQueues = append(reply.FailingQueues, name)
		}
	}
	slices.Sort(reply.FailingQueues)
	return reply, err
}

// CountTasks implements TaskService.
func (s *Service) CountTasks(ctx context.Context, r *delaydv1.CountTasksRequest) (*delaydv1.CountTasksResponse, error) {
	filter, filterErr := listFilterFrom(&delaydv1.ListTasksRequest{State: r.State, IdPrefix: r.IdPrefix, ChangedBy: r.ChangedBy})
	q, err := s.queue(ctx, "queue", r.Queue)
	if err := cmp.Or(filterErr, err); err != nil {
		return nil, err
	}
	count, err := s.reports().CountWithin(ctx, q.Num, filter, countTime)
	return &delaydv1.CountTasksResponse{Count: count.N, Capped: count.Capped}, err
}

func (s *Service) addOverdueGroups(ctx context.Context, queue task.QueueNum, backlog report.Backlog, stats *delaydv1.QueueStats) error {
	groups, err := s.reports().OverdueGroups(ctx, queue)
	for _, g := range groups {
		stats.OverdueGroups = append(stats.OverdueGroups, &delaydv1.QueueStats_Group{Group: g.Name, Overdue: g.Overdue})
	}
	if s.reports().GroupsCapped(backlog) {
		stats.Capped = append(stats.Capped, "overdue_groups")
	}
	return err
}
