package history

import (
	"bufio"
	"encoding/json"
	"errors"
	"os"
	"sync"
)

// Recorder gathers tasks from many goroutines. Its zero value is ready to use.
type Recorder struct {
	mu    sync.Mutex
	byID  map[string]*Task
	tasks []*Task
}

// Update calls change with the task of that id, which it creates if need be. Ids differ across queues.
func (r *Recorder) Update(queue, id string, change func(*Task)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.byID[id]
	if t == nil {
		if r.byID == nil {
			r.byID = map[string]*Task{}
		}
		t = &Task{Queue: queue, ID: id}
		r.byID[id], r.tasks = t, append(r.tasks, t)
	}
	change(t)
}

// Take returns the tasks, and starts afresh.
func (r *Recorder) Take() []*Task {
	r.mu.Lock()
	defer r.mu.Unlock()
	tasks := r.tasks
	r.byID, r.tasks = nil, nil
	return tasks
}

// Save writes JSON lines: one for the drill and its faults, then one for each task.
func (h *History) Save(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	buffer := bufio.NewWriter(file)
	lines := json.NewEncoder(buffer)
	err = lines.Encode(h)
	for i := 0; err == nil && i < len(h.Tasks); i++ {
		err = lines.Encode(h.Tasks[i])
	}
	return errors.Join(err, buffer.Flush(), file.Close())
}
