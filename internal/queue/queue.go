// Package queue is what a queue is: its settings, with their defaults, checks and masks. It does no I/O.
package queue

import (
	"bytes"
	"encoding/json"

	"github.com/delayd/delayd/internal/task"
)

// Queue is a named set of tasks with one target.
type Queue struct {
	Num  task.QueueNum
	Name string
	Settings
	Paused    bool
	Version   int64 // counts the changes to Settings
	CreatedAt task.Millis
	UpdatedAt task.Millis
	// Unsupported says why this node must leave the queue alone, or is "". The
	// Settings of such a queue, which a later version wrote, are not to be acted on.
	Unsupported string
}

// Decode sets Settings from their stored form, or else Unsupported. It keeps no
// part of settings that it does not wholly understand, lest they be taken for the whole.
func (q *Queue) Decode(stored []byte) {
	decoder := json.NewDecoder(bytes.NewReader(stored))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&q.Settings); err != nil {
		q.Settings = Settings{Retention: task.MaxDelay} // a retention of 0 would delete every finished task
		q.Unsupported = "this version of delayd does not understand its settings (" + err.Error() + ")"
	}
}

// CheckSupported refuses to show or replace settings that this node does not understand.
func (q *Queue) CheckSupported() error {
	if q.Unsupported == "" {
		return nil
	}
	return task.Refuse(task.QueueUnsupported, "queue %q: %s; use a node of the version that wrote them, or upgrade this one", q.Name, q.Unsupported)
}
