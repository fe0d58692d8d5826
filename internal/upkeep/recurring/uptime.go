package recurring

import (
	"sync"
	"time"

	"github.com/delayd/delayd/internal/queue/recurrence"
	"github.com/delayd/delayd/internal/task"
)

// longestLag is how long a schedule may wait on a running node, as for a shard that is down, before that counts as downtime.
const longestLag = 2 * time.Minute

// uptime tells downtime from lag: it knows since when this node has run with its store, however slowly.
type uptime struct {
	mu            sync.Mutex
	since, latest task.Millis
}

// extend notes that the node is up at a time, and returns since when it has been, within longestLag.
// A long gap, as after a freeze, an outage of the store or a step of its clock, starts the count again.
func (u *uptime) extend(now task.Millis) task.Millis {
	u.mu.Lock()
	defer u.mu.Unlock()
	if now.Sub(u.latest).Abs() >= recurrence.Margin {
		u.since = now
	}
	u.latest = now
	return max(u.since, now.Add(-longestLag))
}
