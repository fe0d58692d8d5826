package store

import (
	"context"

	"github.com/delayd/delayd/internal/task"
)

// WithPayloads reads the first of a list's tasks again, whole: as many as have payloads of up to
// limit bytes in all, and at least one. It returns those that still exist, and how many it looked at.
func (s *Store) WithPayloads(ctx context.Context, list []Found, limit int) (found []Found, looked int, err error) {
	sizes, err := perQueue(list, func(queue task.QueueNum, ids []string) (map[string]int, error) {
		return s.payloadSizes(ctx, queue, ids)
	})
	if err != nil {
		return nil, 0, err
	}
	for bytes := 0; looked < len(list); looked++ {
		t := list[looked].Task
		bytes += sizes[t.Queue][t.ID]
		if bytes > limit && looked > 0 {
			break
		}
	}
	// The rest of each row is read with its payload, since a replace may have come between.
	tasks, err := perQueue(list[:looked], func(queue task.QueueNum, ids []string) (map[string]*task.Task, error) {
		return s.read(ctx, queue, ids, summaryColumns+", NULL, payload")
	})
	for _, item := range list[:looked] {
		item.Task = tasks[item.Task.Queue][item.Task.ID]
		if item.Task != nil {
			found = append(found, item)
		}
	}
	return found, looked, err
}

func perQueue[T any](list []Found, read func(task.QueueNum, []string) (T, error)) (results map[task.QueueNum]T, err error) {
	ids := map[task.QueueNum][]string{}
	for _, item := range list {
		ids[item.Task.Queue] = append(ids[item.Task.Queue], item.Task.ID)
	}
	results = map[task.QueueNum]T{}
	for queue := range ids {
		results[queue], err = read(queue, ids[queue])
		if err != nil {
			return nil, err
		}
	}
	return results, nil
}
