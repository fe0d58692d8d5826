package batch

import (
	"encoding/json"
	"net/http"
)

// Result is what a receiver says of one task. With nothing but Key, the task has succeeded.
type Result struct {
	Key         string  `json:"key"`
	Error       *string `json:"error,omitempty"`
	Never       bool    `json:"never,omitempty"`
	SnoozeFor   string  `json:"snooze_for,omitempty"`
	SnoozeUntil string  `json:"snooze_until,omitempty"`
}

// Reply answers a request with its results.
func Reply(w http.ResponseWriter, results []Result) {
	w.Header().Set("Content-Type", "application/json")
	// If the reply is lost, delayd sends the tasks again.
	_ = json.NewEncoder(w).Encode(map[string][]Result{"results": results})
}
