// Package queue is what a queue is: its settings, with their defaults, checks and masks. It does no I/O.
package queue

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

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
	// HoldSince is 0 unless some node is keeping the queue's tasks back, for HoldReason.
	HoldSince  task.Millis
	HoldReason string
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
	} else if q.RetryDefaults == nil {
		q.RetryDefaults = inferDefaults(q.Retry)
	}
}

// CheckSupported refuses to show or replace settings that this node does not understand.
func (q *Queue) CheckSupported() error {
	if q.Unsupported == "" {
		return nil
	}
	return task.Refuse(task.QueueUnsupported, "queue %q: %s; use a node of the version that wrote them, or upgrade this one", q.Name, q.Unsupported)
}

// Etag names this version of the settings of this queue, and of no later queue of its name. It is "" if there is no such version.
func (q *Queue) Etag() string {
	if q == nil || q.Version == 0 {
		return ""
	}
	return fmt.Sprintf("%x.%x.%x", int64(q.CreatedAt), q.Num, q.Version)
}

// Issued reports whether an etag is this queue's, now or from before.
func (q *Queue) Issued(etag string) bool {
	own := q.Etag()
	return strings.HasPrefix(etag, own[:strings.LastIndexByte(own, '.')+1])
}

// CheckEtag refuses to replace settings that the caller has not seen. q is nil if there is no such queue.
func (q *Queue) CheckEtag(etag string) error {
	switch {
	case etag == q.Etag():
		return nil
	case q == nil:
		return task.Refuse(task.QueueChanged, "if_etag: there is no such queue; to create it, send an empty if_etag or none")
	case etag == "":
		return task.Refuse(task.QueueChanged, "if_etag: is empty, but there is already a queue %s; to change it, send its etag", q.Name)
	}
	return task.Refuse(task.QueueChanged, "if_etag: queue %s has changed since it had that etag; get it again, redo the change and send the new etag", q.Name)
}

// CheckPull refuses a lease from a queue that this node cannot lease from.
func (q *Queue) CheckPull() error {
	if q.Pull == nil && q.Unsupported == "" {
		return task.Refuse(task.NotPullQueue, `queue: %q sends its tasks by itself; for workers to lease them, give it the target "pull": {}`, q.Name)
	}
	return q.CheckSupported()
}
