package mirror

import "github.com/delayd/delayd/internal/task"

// DropJunk counts a message from the server that is not a hint, and logs one a minute.
func (m *Mirror) DropJunk(text string) {
	total := m.junk.Add(1)
	m.junkLog.Do(func() {
		m.log.Warn("dropped a message that is not delayd's; something else is writing to its keys or queues",
			"message", task.Quote(text), "dropped_since_start", total)
	})
}

// Junk returns how many messages have been dropped.
func (m *Mirror) Junk() uint64 { return m.junk.Load() }
