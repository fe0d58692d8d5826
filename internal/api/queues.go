package api

import (
	"cmp"
	"context"
	"regexp"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/delayd/delayd/internal/api/access"
	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/store/report"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

var namePart = regexp.MustCompile(`^[\w.-]{0,64}$`)

// PutQueue implements QueueService.
func (s *Service) PutQueue(ctx context.Context, r *delaydv1.Queue) (*delaydv1.Queue, error) {
	if err := task.CheckQueueName("name", r.Name); err != nil {
		return nil, err
	}
	var ifEtag []string
	switch {
	case r.IfEtag != nil:
		ifEtag = append(ifEtag, strings.TrimSpace(*r.IfEtag))
	case r.Etag != "" && r.UpdatedAt == nil:
		// A program that knows nothing of etags sends one too: in a whole reply, or in a copy of another queue.
		q, err := s.Store.Queue(ctx, r.Name)
		if err != nil && task.ReasonOf(err) != task.QueueNotFound {
			return nil, err
		}
		if etag := strings.TrimSpace(r.Etag); err == nil && q.Issued(etag) {
			ifEtag = append(ifEtag, etag)
		}
	}
	settings := func(old *queue.Settings) (queue.Settings, error) { return settingsFrom(r, old) }
	if r.GetDryRun() {
		q, err := s.Store.PreviewQueue(ctx, r.Name, settings, ifEtag...)
		if err != nil {
			return nil, err
		}
		return queueOf(q), nil
	}
	q, err := s.Store.PutQueue(ctx, r.Name, settings, ifEtag...)
	if err != nil {
		return nil, err
	}
	// A new queue gets its courier with its first hint or worker. If it is exact, even its first hint needs the lead.
	if q.Version > 1 || q.Exact {
		s.QueuesChanged(ctx)
	}
	return queueOf(q), nil
}

// GetQueue implements QueueService.
func (s *Service) GetQueue(ctx context.Context, r *delaydv1.GetQueueRequest) (*delaydv1.Queue, error) {
	q, err := s.queue(ctx, "name", r.Name)
	if err == nil {
		err = q.CheckSupported() // part of the settings, put back through another node, would lose the rest
	}
	if err != nil {
		return nil, err
	}
	return queueOf(q), nil
}

// ListQueues implements QueueService.
func (s *Service) ListQueues(ctx context.Context, r *delaydv1.ListQueuesRequest) (*delaydv1.ListQueuesResponse, error) {
	queues, next, err := s.pageOfQueues(ctx, r)
	reply := &delaydv1.ListQueuesResponse{NextPageToken: unlessZero(next)}
	for _, q := range queues {
		reply.Queues = append(reply.Queues, queueOf(q))
	}
	return reply, err
}

func (s *Service) pageOfQueues(ctx context.Context, r *delaydv1.ListQueuesRequest) (queues []*queue.Queue, next string, err error) {
	if r.PageSize == 0 && r.PageToken == "" && r.NameContains == "" && r.Having == 0 {
		queues, err = s.queuesToList(ctx, AllQueues)
		return queues, "", err
	}
	size, sizeErr := pageSizeFrom(r.PageSize)
	after, tokenErr := placeFrom(r.PageToken, false)
	filter := report.QueueFilter{Prefixes: access.Prefixes(ctx), NameContains: strings.ToLower(strings.TrimSpace(r.NameContains)), Having: report.Having(r.Having)}
	switch {
	case !namePart.MatchString(filter.NameContains):
		err = task.Invalid("name_contains", "%s cannot be part of a queue's name; use up to 64 of A-Z a-z 0-9 . _ -", task.Quote(r.NameContains))
	case delaydv1.ListQueuesRequest_Having_name[int32(r.Having)] == "":
		err = task.Invalid("having", "%d is unknown; use OVERDUE, RETRYING, DEAD or DUE_SOON", r.Having)
	}
	if err := cmp.Or(sizeErr, tokenErr, err); err != nil {
		return nil, "", err
	}
	queues, last, err := s.reports().FindQueues(ctx, filter, after.Queue, size)
	return queues, tokenOf(report.Place{Queue: last}), err
}

// DeleteQueue implements QueueService.
func (s *Service) DeleteQueue(ctx context.Context, r *delaydv1.DeleteQueueRequest) (*delaydv1.DeleteQueueResponse, error) {
	if err := task.CheckQueueName("name", r.Name); err != nil {
		return nil, err
	}
	var err error
	switch {
	case r.MaxTasks == nil:
		err = s.Store.DeleteQueue(ctx, r.Name, r.Force)
	case !r.Force || *r.MaxTasks < 0:
		err = task.Invalid("max_tasks", "is the most tasks that a forced delete may lose; give 0 or more, and set force too")
	default:
		err = s.Store.DeleteQueueOf(ctx, r.Name, *r.MaxTasks)
	}
	if err != nil {
		return nil, err
	}
	s.QueuesChanged(ctx)
	return &delaydv1.DeleteQueueResponse{}, nil
}

// PauseQueue implements QueueService.
func (s *Service) PauseQueue(ctx context.Context, r *delaydv1.PauseQueueRequest) (*delaydv1.Queue, error) {
	return s.setPaused(ctx, r.Name, true)
}

// ResumeQueue implements QueueService.
func (s *Service) ResumeQueue(ctx context.Context, r *delaydv1.ResumeQueueRequest) (*delaydv1.Queue, error) {
	return s.setPaused(ctx, r.Name, false)
}

func (s *Service) setPaused(ctx context.Context, name string, paused bool) (*delaydv1.Queue, error) {
	if err := task.CheckQueueName("name", name); err != nil {
		return nil, err
	}
	q, err := s.Store.SetPaused(ctx, name, paused)
	if err != nil {
		return nil, err
	}
	s.QueuesChanged(ctx)
	return queueOf(q), nil
}

// GetQueueStats implements QueueService.
func (s *Service) GetQueueStats(ctx context.Context, r *delaydv1.GetQueueStatsRequest) (*delaydv1.QueueStats, error) {
	q, err := s.queue(ctx, "name", r.Name)
	if err != nil {
		return nil, err
	}
	stats, err := s.reports().Stats(ctx, q.Num, r.Exact)
	if err != nil {
		return nil, err
	}
	activity, err := s.reports().Activity(ctx, q.Num)
	if err != nil {
		return nil, err
	}
	reply := &delaydv1.QueueStats{
		Paused: q.Paused, OldestOverdueAge: durationpb.New(stats.OldestOverdue),
		LastSuccessAt: timestampOf(activity.SucceededAt), WorkerAskedAt: timestampOf(activity.WorkerAskedAt),
	}
	if activity.FailedAt != 0 {
		reply.LastFailure = &delaydv1.QueueStats_Failure{At: timestampOf(activity.FailedAt), Error: validText(activity.Error)}
	}
	if streak := activity.Streak; streak.Failing(s.Store.Now()) {
		reply.Failing = &delaydv1.QueueStats_Failing{Since: timestampOf(streak.Since), Error: validText(streak.Error)}
	}
	figure := func(name string, count report.Count) int64 {
		if count.Capped {
			reply.Capped = append(reply.Capped, name)
		}
		return count.N
	}
	in := func(state task.State) int64 { return figure(strings.ToLower(state.String()), stats.States[state]) }
	reply.Counts = &delaydv1.QueueStats_Counts{
		Scheduled: in(task.Scheduled), Running: in(task.Running), Retrying: in(task.Retrying),
		Succeeded: in(task.Succeeded), Cancelled: in(task.Cancelled), Dead: in(task.Dead),
	}
	reply.Overdue = figure("overdue", stats.Overdue)
	if stats.ChartCapped {
		reply.Capped = append(reply.Capped, "due_per_minute")
	}
	for i, minute := range stats.PerMinute {
		start := stats.FirstMinute.Add(time.Duration(i) * time.Minute)
		reply.DuePerMinute = append(reply.DuePerMinute, &delaydv1.QueueStats_Minute{Start: timestampOf(start), Count: minute.All})
	}
	if stats.Hold.Since != 0 {
		reply.Hold = &delaydv1.QueueStats_Hold{Since: timestampOf(stats.Hold.Since), Reason: stats.Hold.Reason}
	}
	if s.Concurrency != nil && q.Pull == nil {
		if limit := s.Concurrency(q.Name); limit < q.MaxConcurrency {
			reply.ConcurrencyLimit = unlessZero(int32(limit))
		}
	}
	if q.Fair && stats.Overdue.N > 0 {
		err = s.addOverdueGroups(ctx, q.Num, stats.Backlog, reply)
	}
	return reply, err
}
