package store

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/task"
)

func TestAnInsertKnowsItsOwnRow(t *testing.T) {
	const nonce = 7
	plain := task.Task{Key: "ours", CreatedAt: 1}
	cancelled := task.Task{Key: "ours", CreatedAt: 1, History: []task.Event{{Type: task.CancelledBy, Write: nonce}}}
	for name, c := range map[string]struct {
		offered, stored task.Task
		landed          bool
	}{
		"it has been claimed since":                       {plain, task.Task{Key: "ours", CreatedAt: 1, Nonce: 8}, true},
		"an earlier round's, for a caller who has gone":   {plain, task.Task{Key: "theirs", CreatedAt: 1, Nonce: nonce}, false},
		"another node relayed the same row":               {plain, task.Task{Key: "ours", CreatedAt: 2, Nonce: 8}, false},
		"another node relayed the row without its cancel": {cancelled, task.Task{Key: "ours", CreatedAt: 1, Nonce: 8}, false},
		"it came with its cancel":                         {cancelled, cancelled, true},
	} {
		assert.Equal(t, c.landed, (&edit{new: &c.offered}).landed(&c.stored, nonce), name)
	}
}
