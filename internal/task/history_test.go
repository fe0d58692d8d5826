package task

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestALongHistoryRemembersItsReplayAndItsLatestBulkChange(t *testing.T) {
	var subject Task
	for _, e := range []Event{{Type: Rescheduled, Operation: "old"}, {Type: Replayed}, {Type: Rescheduled, Operation: "run"}} {
		subject.record(e)
	}
	for range 3 * historyLength {
		subject.record(Event{Type: Attempted})
	}
	assert.Len(t, subject.History, historyLength)
	assert.Equal(t, []Event{{Type: Replayed}, {Type: Rescheduled, Operation: "run"}, {Type: Attempted}}, subject.History[:3])
}
