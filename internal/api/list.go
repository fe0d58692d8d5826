package api

import (
	"cmp"
	"context"
	"encoding/base64"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/api/access"
	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/store/report"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

const (
	// AllQueues is the queue name that lists across queues.
	AllQueues       = "-"
	defaultPageSize = 100
	// pageDetails keeps a page within the 4 MiB that a gRPC client takes by default.
	pageDetails = 2 << 20
	// searchTime is how long a list goes on looking for tasks to fill its page.
	searchTime = time.Second
)

var (
	idPart       = regexp.MustCompile(`^[\w.:-]{0,128}$`)
	errPageToken = task.Invalid("page_token", "is not one of this list's; pass the next_page_token of the previous page, or leave it out")
)

// ListTasks implements TaskService.
func (s *Service) ListTasks(ctx context.Context, r *delaydv1.ListTasksRequest) (*delaydv1.ListTasksResponse, error) {
	filter, filterErr := listFilterFrom(r)
	order, orderErr := orderFrom(r.OrderBy, filter)
	byTime := order != byID
	size, sizeErr := pageSizeFrom(r.PageSize)
	after, tokenErr := placeFrom(r.PageToken, byTime)
	if err := cmp.Or(filterErr, orderErr, sizeErr, tokenErr); err != nil {
		return nil, err
	}
	queues, err := s.queuesToList(ctx, r.Queue)
	if err == nil && r.Queue == AllQueues {
		queues, err = s.reports().WithTasks(ctx, queues)
	}
	if err != nil {
		return nil, err
	}
	search := s.reports().SearchByID
	switch order {
	case byNextAttempt:
		search = s.reports().SearchByTime
	case byFinish:
		search = s.reports().SearchByFinish
	case byID:
	}
	// Callers that give only a state and a prefix may take a short page for the last.
	mayBeShort := byTime || filter.NeedsScan()

	// One task more than the page shows whether there is another page.
	var page []report.Found
	for began := time.Now(); ; {
		wanted := size + 1 - len(page)
		if r.WholeNumber {
			wanted = task.MaxBatch // most of them may be dropped
		}
		found, next, err := search(ctx, queues, filter, after, wanted)
		if err != nil {
			return nil, err
		}
		if r.WholeNumber {
			found = withWholeNumber(found, filter.IDContains)
		}
		page, after = append(page, found...), next
		if len(page) > size {
			page, after = page[:size], page[size-1].Place
			break
		}
		if after == (report.Place{}) || mayBeShort && time.Since(began) > searchTime {
			break
		}
	}
	if r.IncludePayload || r.IncludeHistory {
		whole, looked, err := s.reports().WithDetails(ctx, page, report.Details{Payload: r.IncludePayload, History: r.IncludeHistory}, pageDetails)
		if err != nil {
			return nil, err
		}
		if looked < len(page) {
			after = page[looked-1].Place
		}
		page = whole
	}
	reply := &delaydv1.ListTasksResponse{NextPageToken: tokenOf(after)}
	for _, found := range page {
		reply.Tasks = append(reply.Tasks, taskOf(found.Queue, found.Task))
	}
	return reply, nil
}

// withWholeNumber keeps the tasks whose ids have a part with no digit next to it.
func withWholeNumber(list []report.Found, part string) []report.Found {
	whole := regexp.MustCompile(`(?i)(^|\D)` + regexp.QuoteMeta(part) + `(\D|$)`)
	return slices.DeleteFunc(list, func(found report.Found) bool { return !whole.MatchString(found.ID) })
}

func listFilterFrom(r *delaydv1.ListTasksRequest) (task.Filter, error) {
	filter, err := filterFrom("", &delaydv1.TaskFilter{State: r.State, IdPrefix: r.IdPrefix, DueFrom: r.DueFrom, DueBefore: r.DueBefore, LastError: r.LastError})
	filter.IDContains = strings.ToLower(strings.TrimSpace(r.IdContains))
	if !idPart.MatchString(filter.IDContains) {
		return filter, task.Invalid("id_contains", "%s cannot be part of an id; use up to 128 of A-Z a-z 0-9 . _ - :", task.Quote(r.IdContains))
	}
	if r.WholeNumber && filter.IDContains == "" {
		return filter, task.Invalid("whole_number", "says how id_contains is to match; give that too")
	}
	filter.ChangedBy = r.ChangedBy
	var fromErr, beforeErr error
	filter.FinishedFrom, fromErr = boundFrom("finished_from", r.FinishedFrom)
	filter.FinishedBefore, beforeErr = boundFrom("finished_before", r.FinishedBefore)
	if filter.FinishedBefore != 0 && filter.FinishedFrom >= filter.FinishedBefore {
		return filter, task.Invalid("finished_before", "is not after finished_from; swap them")
	}
	return filter, cmp.Or(err, fromErr, beforeErr, task.CheckOptionalID("changed_by", r.ChangedBy))
}

type listOrder int

const (
	byID listOrder = iota
	byNextAttempt
	byFinish
)

// orderFrom also refuses a list that asks for finished and unfinished tasks at once, and so could have none.
func orderFrom(orderBy string, filter task.Filter) (order listOrder, err error) {
	switch strings.ToLower(strings.TrimSpace(orderBy)) {
	case "":
		if filter.BoundsFinish() {
			order = byFinish // in which the tasks of other times cost nothing
		}
	case "id":
	case "next_attempt_at", "nextattemptat":
		order = byNextAttempt
	case "finished_at", "finishedat":
		order = byFinish
	default:
		return order, task.Invalid("order_by", "%s is not an order; use id, next_attempt_at or finished_at", task.Quote(orderBy))
	}
	switch hasState := len(filter.States) > 0; {
	case order == byNextAttempt && filter.BoundsFinish():
		err = task.Invalid("order_by", "finished tasks have no next_attempt_at; leave out the order, or finished_from and finished_before")
	case order == byNextAttempt && hasState && filter.States[0].Finished():
		err = task.Invalid("order_by", "%s tasks have no next_attempt_at; leave out the order or the state", filter.States[0])
	case (order == byFinish || filter.BoundsFinish()) && hasState && !filter.States[0].Finished():
		err = task.Invalid("state", "%s tasks have no finished_at; use SUCCEEDED, CANCELLED or DEAD, or leave out the state", filter.States[0])
	}
	return order, err
}

func pageSizeFrom(size int32) (int, error) {
	if size < 0 || size > task.MaxBatch {
		return 0, task.Refuse(task.LimitExceeded, "page_size: is %d; give a value from 1 to 1,000", size)
	}
	return int(cmp.Or(size, defaultPageSize)), nil
}

func (s *Service) queuesToList(ctx context.Context, name string) ([]*queue.Queue, error) {
	if name == AllQueues {
		queues, err := s.Store.Queues(ctx)
		return slices.DeleteFunc(queues, func(q *queue.Queue) bool { return !access.Sees(ctx, q.Name) }), err
	}
	q, err := s.queue(ctx, "queue", name)
	return []*queue.Queue{q}, err
}

func tokenOf(p report.Place) string {
	if p == (report.Place{}) {
		return ""
	}
	text := p.Queue + "/" + p.ID
	if p.At != 0 {
		text += "/" + strconv.FormatInt(int64(p.At), 10)
	}
	return base64.RawURLEncoding.EncodeToString([]byte(text))
}

// placeFrom reads a page token, of a list that is in the order of some time or is not.
func placeFrom(token string, timed bool) (report.Place, error) {
	if token == "" {
		return report.Place{}, nil
	}
	decoded, _ := base64.RawURLEncoding.DecodeString(token) // whatever is amiss, tokenOf will not give the token back
	queue, rest, _ := strings.Cut(string(decoded), "/")
	id, rest, _ := strings.Cut(rest, "/")
	at, _ := strconv.ParseInt(rest, 10, 64)
	place := report.Place{At: task.Millis(at), Queue: queue, ID: id}
	if tokenOf(place) != token || timed != (at != 0) || task.CheckQueueName("", queue) != nil || task.CheckOptionalID("", id) != nil {
		return report.Place{}, errPageToken
	}
	return place, nil
}

// ListDeadGroups implements TaskService.
func (s *Service) ListDeadGroups(ctx context.Context, r *delaydv1.ListDeadGroupsRequest) (*delaydv1.ListDeadGroupsResponse, error) {
	q, err := s.queue(ctx, "queue", r.Queue)
	if err != nil {
		return nil, err
	}
	groups, capped, err := s.reports().DeadGroups(ctx, q.Num)
	if err != nil {
		return nil, err
	}
	reply := &delaydv1.ListDeadGroupsResponse{Capped: capped}
	for _, g := range groups {
		reply.Groups = append(reply.Groups, &delaydv1.ListDeadGroupsResponse_Group{
			LastError: g.LastError, Count: g.Count, LatestAt: timestampOf(g.Latest), ExampleId: g.ExampleID,
		})
	}
	return reply, nil
}
