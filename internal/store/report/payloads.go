package report

import (
	"context"

	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// Details says which of a task's large parts a list is to have.
type Details struct{ Payload, History bool }

// columns returns the two columns that follow a summary's.
func (d Details) columns() (history, payload string) {
	history, payload = "NULL", "NULL"
	if d.History {
		history = "history"
	}
	if d.Payload {
		payload = "payload"
	}
	return history, payload
}

// WithDetails reads the first of a list's tasks again: as many as have details of up to limit
// bytes in all, and at least one. It returns those that are still in their places, and how many it looked at.
func (s Reader) WithDetails(ctx context.Context, list []Found, details Details, limit int) (found []Found, looked int, err error) {
	history, payload := details.columns()
	sizes, err := perQueue(list, func(queue task.QueueNum, ids []string) (map[string]int, error) {
		return s.Sizes(ctx, queue, ids, history, payload)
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
	// The rest of each row is read with its details, since a replace may have come between.
	found, err = s.readAgain(ctx, list[:looked], store.SummaryColumns+", "+history+", "+payload)
	return found, looked, err
}

// readAgain reads some columns of a list's tasks, and returns those that are still in their places.
func (s Reader) readAgain(ctx context.Context, list []Found, columns string) (found []Found, err error) {
	tasks, err := perQueue(list, func(queue task.QueueNum, ids []string) (map[string]*task.Task, error) {
		return s.Read(ctx, queue, ids, columns)
	})
	for _, item := range list {
		if item.Task = tasks[item.Task.Queue][item.Task.ID]; item.holds(item.Task) {
			found = append(found, item)
		}
	}
	return found, err
}

func perQueue[T any](list []Found, read func(task.QueueNum, []string) (T, error)) (results map[task.QueueNum]T, err error) {
	results = map[task.QueueNum]T{}
	for _, part := range sqldb.PartsBy(list, func(f Found) (task.QueueNum, string) { return f.Task.Queue, f.Task.ID }) {
		if results[part.Queue], err = read(part.Queue, part.IDs); err != nil {
			return nil, err
		}
	}
	return results, nil
}
