package api

import (
	"cmp"
	"context"
	"time"

	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

const defaultTolerance = time.Minute

// CheckTasks implements TaskService.
func (s *Service) CheckTasks(ctx context.Context, r *delaydv1.CheckTasksRequest) (*delaydv1.CheckTasksResponse, error) {
	asOf, err := boundFrom("as_of", r.AsOf)
	if err == nil && asOf == 0 {
		asOf, err = s.Store.ReadNow(ctx)
	}
	if err != nil {
		return nil, err
	}
	expected, err := expectedFrom(r, asOf)
	if err != nil {
		return nil, err
	}
	q, err := s.queue(ctx, "queue", r.Queue)
	if err != nil {
		return nil, err
	}
	ids := make([]string, len(r.Tasks))
	for i, item := range r.Tasks {
		ids[i] = item.Id
	}
	found, err := s.Store.Lookup(ctx, q.Num, ids, store.WithoutPayload)
	if err != nil {
		return nil, err
	}

	reply := &delaydv1.CheckTasksResponse{AsOf: timestampOf(asOf)}
	for i, id := range ids {
		kind := expected[i].Compare(found[id])
		if kind == 0 {
			continue
		}
		finding := &delaydv1.Finding{Id: id, Kind: delaydv1.Finding_Kind(kind), ExpectedDueAt: timestampOf(expected[i].DueAt)}
		if found[id] != nil {
			finding.Task = summaryOf(q.Name, found[id])
		}
		reply.Findings = append(reply.Findings, finding)
	}
	return reply, nil
}

func expectedFrom(r *delaydv1.CheckTasksRequest, asOf task.Millis) ([]task.Expected, error) {
	if len(r.Tasks) > 0 {
		if err := checkBatch("tasks", len(r.Tasks)); err != nil {
			return nil, err
		}
	}
	tolerance := defaultTolerance
	if r.Tolerance != nil {
		tolerance = r.Tolerance.AsDuration()
	}
	if tolerance < 0 {
		return nil, task.Invalid("tolerance", `is below zero; give a duration such as "1m", which counts either way`)
	}
	expected := make([]task.Expected, len(r.Tasks))
	for i, item := range r.Tasks {
		due, err := boundFrom("due_at", item.DueAt)
		if err := cmp.Or(task.CheckID("id", item.Id), err); err != nil {
			return nil, task.Refuse(task.ReasonOf(err), "tasks[%d].%v", i, err)
		}
		expected[i] = task.Expected{AsOf: asOf, Unwanted: item.Unwanted, DueAt: due, Tolerance: tolerance}
	}
	return expected, nil
}
