// Package attemptlog writes the log lines that tell how attempts ended, for callbacks and for pull workers alike.
package attemptlog

import (
	"context"
	"log/slog"

	"golang.org/x/time/rate"

	"github.com/delayd/delayd/internal/observe/tracing"
	"github.com/delayd/delayd/internal/task"
)

// Log is one queue's log.
type Log struct {
	*slog.Logger
	Budget *rate.Limiter
}

// NewBudget keeps thousands of failures a second from flooding the log.
func NewBudget() *rate.Limiter { return rate.NewLimiter(10, 100) }

// Attempt is a warning if the attempt failed and the budget allows, and otherwise for debugging.
func (l Log) Attempt(ctx context.Context, t *task.Task, report task.Report) {
	level := slog.LevelDebug
	if report.Error != "" && l.Budget.Allow() {
		level = slog.LevelWarn
	}
	if !l.Enabled(ctx, level) {
		return
	}
	attrs := []any{"id", t.ID, "attempt", t.Attempts, "result", report.Result.String(), "took", report.Took}
	if report.Error != "" {
		attrs = append(attrs, "error", report.Error)
	}
	if id := tracing.ID(ctx); id != "" {
		attrs = append(attrs, "trace_id", id)
	}
	l.Log(ctx, level, "attempt", attrs...)
}

// Recorded says what an attempt has made of its task, if that needs a person.
func (l Log) Recorded(t *task.Task) {
	switch {
	case t.State == task.Dead && l.Budget.Allow():
		l.Error("task is dead", "id", t.ID, "attempts", t.Attempts, "error", t.LastError)
	case t.SnoozesForNothing() && l.Budget.Allow():
		last := t.History[len(t.History)-1]
		l.Warn("the receiver keeps snoozing a task for no time, so it waits longer; answer with a real wait",
			"id", t.ID, "wait", t.NextAttemptAt.Sub(last.At).String())
	}
}
