package api

import (
	"cmp"
	"context"
	"strings"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/delayd/delayd/internal/api/apijson"
	"github.com/delayd/delayd/internal/queue/recurrence"
	"github.com/delayd/delayd/internal/store/report"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

const (
	nextTimesShown = 5
	// lastRunReads is how many schedules of one page have their last runs read at once.
	lastRunReads = 4
)

// PutSchedule implements ScheduleService.
func (s *Service) PutSchedule(ctx context.Context, r *delaydv1.Schedule) (*delaydv1.Schedule, error) {
	if _, known := delaydv1.Schedule_CatchUp_name[int32(r.CatchUp)]; !known {
		return nil, task.Invalid("catch_up", "%d is unknown; use LATEST or ALL", r.CatchUp)
	}
	if _, known := delaydv1.Schedule_Overlap_name[int32(r.Overlap)]; !known {
		return nil, task.Invalid("overlap", "%d is unknown; use ALLOW or SKIP", r.Overlap)
	}
	rule := apijson.RuleOf(r)
	if err := rule.Check(r.Name, r.Payload, s.Store.Now()); err != nil {
		return nil, err
	}
	return s.changeSchedule(ctx, r.Queue, r.Name, func(schedule *recurrence.Schedule, now task.Millis) (bool, error) {
		if err := checkScheduleEtag(r, schedule); err != nil {
			return false, err
		}
		return schedule.Put(rule, r.Payload, now), nil
	})
}

func checkScheduleEtag(r *delaydv1.Schedule, stored *recurrence.Schedule) error {
	switch etag := strings.TrimSpace(r.Etag); {
	case r.IfEtag != nil:
		return stored.CheckEtag(strings.TrimSpace(*r.IfEtag))
	case r.UpdatedAt == nil && strings.HasPrefix(etag, stored.EtagPrefix()):
		// A program that knows nothing of etags sends one too: in a whole reply, or in a copy of another schedule.
		return stored.CheckEtag(etag)
	}
	return nil
}

// GetSchedule implements ScheduleService.
func (s *Service) GetSchedule(ctx context.Context, r *delaydv1.GetScheduleRequest) (*delaydv1.Schedule, error) {
	q, err := s.queue(ctx, "queue", r.Queue)
	if err := cmp.Or(task.CheckQueueName("name", r.Name), err); err != nil {
		return nil, err
	}
	schedule, err := s.Recurring.GetSchedule(ctx, q.Num, r.Name)
	if err != nil {
		return nil, err
	}
	if schedule.State == recurrence.Absent {
		return nil, noSuchSchedule(r.Queue, r.Name)
	}
	return s.scheduleWithLastRun(ctx, schedule)
}

// ListSchedules implements ScheduleService.
func (s *Service) ListSchedules(ctx context.Context, r *delaydv1.ListSchedulesRequest) (*delaydv1.ListSchedulesResponse, error) {
	size, sizeErr := pageSizeFrom(r.PageSize)
	after, tokenErr := placeFrom(r.PageToken, false)
	q, err := s.queue(ctx, "queue", r.Queue)
	if err := cmp.Or(sizeErr, tokenErr, err); err != nil {
		return nil, err
	}
	if r.PageToken != "" && after.Queue != r.Queue {
		return nil, errPageToken
	}
	page, err := s.Recurring.ListSchedules(ctx, q.Num, after.ID, size+1)
	if err != nil {
		return nil, err
	}
	reply := &delaydv1.ListSchedulesResponse{}
	if len(page) > size {
		page, reply.NextPageToken = page[:size], tokenOf(report.Place{Queue: r.Queue, ID: page[size-1].Name})
	}
	reply.Schedules = make([]*delaydv1.Schedule, len(page))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(lastRunReads)
	for i, schedule := range page {
		reads.Go(func() (err error) {
			reply.Schedules[i], err = s.scheduleWithLastRun(ctx, schedule)
			return err
		})
	}
	return reply, reads.Wait()
}

// ListScheduleRuns implements ScheduleService.
func (s *Service) ListScheduleRuns(ctx context.Context, r *delaydv1.ListScheduleRunsRequest) (*delaydv1.ListScheduleRunsResponse, error) {
	size, sizeErr := pageSizeFrom(r.PageSize)
	before, tokenErr := placeFrom(r.PageToken, false)
	q, err := s.queue(ctx, "queue", r.Queue)
	if err := cmp.Or(sizeErr, tokenErr, task.CheckQueueName("name", r.Name), err); err != nil {
		return nil, err
	}
	runs, next, err := s.Recurring.Runs(ctx, q.Num, r.Name, before.ID, size)
	reply := &delaydv1.ListScheduleRunsResponse{}
	if next != "" {
		reply.NextPageToken = tokenOf(report.Place{Queue: q.Name, ID: next})
	}
	for _, t := range runs {
		reply.Tasks = append(reply.Tasks, summaryOf(q.Name, t))
	}
	return reply, err
}

// DeleteSchedule implements ScheduleService.
func (s *Service) DeleteSchedule(ctx context.Context, r *delaydv1.DeleteScheduleRequest) (*delaydv1.DeleteScheduleResponse, error) {
	_, err := s.setScheduleState(ctx, r.Queue, r.Name, recurrence.Absent)
	return &delaydv1.DeleteScheduleResponse{}, err
}

// PauseSchedule implements ScheduleService.
func (s *Service) PauseSchedule(ctx context.Context, r *delaydv1.PauseScheduleRequest) (*delaydv1.Schedule, error) {
	return s.setScheduleState(ctx, r.Queue, r.Name, recurrence.Paused)
}

// ResumeSchedule implements ScheduleService.
func (s *Service) ResumeSchedule(ctx context.Context, r *delaydv1.ResumeScheduleRequest) (*delaydv1.Schedule, error) {
	return s.setScheduleState(ctx, r.Queue, r.Name, recurrence.Active)
}

func (s *Service) setScheduleState(ctx context.Context, queue, name string, state recurrence.State) (*delaydv1.Schedule, error) {
	return s.changeSchedule(ctx, queue, name, func(schedule *recurrence.Schedule, now task.Millis) (bool, error) {
		repeatsDelete := state == recurrence.Absent && schedule.WithdrawAfter != 0 // the first has yet to finish
		if schedule.State == recurrence.Absent && !repeatsDelete {
			return false, noSuchSchedule(queue, name)
		}
		return schedule.Become(state, now), nil
	})
}

func (s *Service) changeSchedule(ctx context.Context, queue, name string, change func(*recurrence.Schedule, task.Millis) (bool, error)) (*delaydv1.Schedule, error) {
	q, err := s.queue(ctx, "queue", queue)
	if err := cmp.Or(task.CheckQueueName("name", name), err); err != nil {
		return nil, err
	}
	if err := s.Recurring.ChangeSchedule(ctx, queue, name, change); err != nil {
		return nil, err
	}
	schedule, err := s.Recurring.Settle(ctx, q, name)
	if err != nil {
		return nil, err
	}
	return s.scheduleWithLastRun(ctx, schedule)
}

func noSuchSchedule(queue, name string) error {
	return task.Refuse(task.ScheduleNotFound, "name: queue %q has no schedule %q; see GET /v1/queues/%s/schedules", queue, name, queue)
}

func (s *Service) scheduleWithLastRun(ctx context.Context, schedule *recurrence.Schedule) (*delaydv1.Schedule, error) {
	last, err := s.Recurring.LastRun(ctx, schedule.Queue, schedule.Name)
	if err != nil {
		return nil, err
	}
	reply := s.scheduleOf(schedule)
	if last != nil {
		reply.LastRun = &delaydv1.Schedule_Run{Id: last.ID, State: delaydv1.Task_State(last.State), DueAt: timestampOf(last.DueAt)}
	}
	return reply, nil
}

func (s *Service) scheduleOf(schedule *recurrence.Schedule) *delaydv1.Schedule {
	reply := &delaydv1.Schedule{
		Queue: schedule.QueueName, Name: schedule.Name, Cron: schedule.Cron, CatchUp: delaydv1.Schedule_LATEST, Overlap: delaydv1.Schedule_ALLOW,
		Payload: schedule.Payload, ContentType: schedule.ContentType, Paused: schedule.State == recurrence.Paused,
		CreatedAt: timestampOf(schedule.CreatedAt), UpdatedAt: timestampOf(schedule.UpdatedAt), Etag: schedule.Etag(),
	}
	if schedule.Every != 0 {
		reply.Every = durationpb.New(schedule.Every)
	} else {
		reply.TimeZone = cmp.Or(schedule.TimeZone, "UTC")
	}
	if schedule.CatchUpAll {
		reply.CatchUp = delaydv1.Schedule_ALL
	}
	if schedule.SkipOverlap {
		reply.Overlap = delaydv1.Schedule_SKIP
	}
	if calendar, err := schedule.Calendar(); err == nil && !reply.Paused {
		for _, at := range calendar.Times.Between(s.Store.Now(), task.Forever, nextTimesShown) {
			reply.NextTimes = append(reply.NextTimes, timestampOf(at))
		}
	}
	return reply
}
