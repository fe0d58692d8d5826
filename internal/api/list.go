package api

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/delayd/delayd/internal/api/access"
	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

const (
	// AllQueues is the queue name that lists across queues.
	AllQueues       = "-"
	defaultPageSize = 100
)

// ListTasks implements TaskService.
func (s *Service) ListTasks(ctx context.Context, r *delaydv1.ListTasksRequest) (*delaydv1.ListTasksResponse, error) {
	states, err := statesFrom("state", r.State)
	if err := cmp.Or(err, task.CheckOptionalID("id_prefix", r.IdPrefix)); err != nil {
		return nil, err
	}
	if r.PageSize < 0 || r.PageSize > task.MaxBatch {
		return nil, task.Refuse(task.LimitExceeded, "page_size: is %d; give a value from 1 to 1,000", r.PageSize)
	}
	size := int(cmp.Or(r.PageSize, defaultPageSize))
	fromQueue, afterID, err := parsePageToken(r.PageToken)
	if err != nil {
		return nil, err
	}
	queues, err := s.queuesToList(ctx, r.Queue)
	if err != nil {
		return nil, err
	}

	// One task more than the page shows whether there is another page.
	reply := &delaydv1.ListTasksResponse{}
	for _, q := range queues {
		if q.Name < fromQueue {
			continue
		} else if q.Name > fromQueue {
			afterID = ""
		}
		tasks, err := s.Store.List(ctx, q.Num, task.Filter{States: states, IDPrefix: r.IdPrefix}, afterID, size+1-len(reply.Tasks))
		if err != nil {
			return nil, err
		}
		for _, t := range tasks {
			reply.Tasks = append(reply.Tasks, summaryOf(q.Name, t))
		}
		if len(reply.Tasks) > size {
			last := reply.Tasks[size-1]
			reply.Tasks, reply.NextPageToken = reply.Tasks[:size], base64.RawURLEncoding.EncodeToString([]byte(last.Queue+"/"+last.Id))
			break
		}
	}
	return reply, nil
}

func (s *Service) queuesToList(ctx context.Context, name string) ([]*queue.Queue, error) {
	if name == AllQueues {
		queues, err := s.Store.Queues(ctx)
		return slices.DeleteFunc(queues, func(q *queue.Queue) bool { return !access.Sees(ctx, q.Name) }), err
	}
	q, err := s.queue(ctx, "queue", name)
	return []*queue.Queue{q}, err
}

func parsePageToken(token string) (queue, id string, err error) {
	if token == "" {
		return "", "", nil
	}
	decoded, err := base64.RawURLEncoding.DecodeString(token)
	queue, id, _ = strings.Cut(string(decoded), "/")
	if err != nil || checkQueueAndID(queue, id) != nil {
		return "", "", task.Invalid("page_token", "is not one of delayd's; pass the next_page_token of the previous page, or leave it out")
	}
	return queue, id, nil
}

// ListDeadGroups implements TaskService.
func (s *Service) ListDeadGroups(ctx context.Context, r *delaydv1.ListDeadGroupsRequest) (*delaydv1.ListDeadGroupsResponse, error) {
	q, err := s.queue(ctx, "queue", r.Queue)
	if err != nil {
		return nil, err
	}
	groups, capped, err := s.Store.DeadGroups(ctx, q.Num)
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
