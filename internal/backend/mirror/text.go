package mirror

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/delayd/delayd/internal/task"
)

// Format writes a hint as "time:queue:id". With the time in the name, a write
// that arrives late cannot undo a reschedule; at worst it leaves a stale hint.
func Format(h task.Hint) string { return fmt.Sprintf("%d:%d:%s", h.At, h.Queue, h.ID) }

// Parse reads what Format wrote. Anything else is junk, and ok is false.
func Parse(text string) (h task.Hint, ok bool) {
	parts := strings.SplitN(text, ":", 3)
	if len(parts) != 3 {
		return h, false
	}
	at, atErr := strconv.ParseUint(parts[0], 10, 43) // to the year 2248, so that no Duration overflows
	queue, queueErr := strconv.ParseUint(parts[1], 10, 31)
	id := parts[2]
	if atErr != nil || queueErr != nil || id != "" && task.CheckID("id", id) != nil {
		return h, false
	}
	// A copy, so that one hint does not keep a whole message in memory.
	return task.Hint{Queue: task.QueueNum(queue), ID: strings.Clone(id), At: task.Millis(at)}, true
}
