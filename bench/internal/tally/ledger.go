// Package tally receives callbacks and holds them against what was scheduled.
package tally

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"
)

// Ledger knows which numbered tasks are owed, and when each arrived.
type Ledger struct {
	mu       sync.Mutex
	tasks    map[int64]*entry
	owed     int
	strays   int
	lastDue  time.Time
	lastSeen time.Time
}

type entry struct {
	due, arrived time.Time
	arrivals     int
	cancelled    bool
	prevented    bool
}

// NewLedger returns a ledger that is owed nothing.
func NewLedger() *Ledger { return &Ledger{tasks: map[int64]*entry{}} }

// Expect records a task, before it is scheduled.
func (l *Ledger) Expect(number int64, due time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tasks[number] = &entry{due: due}
	l.owed++
	if due.After(l.lastDue) {
		l.lastDue = due
	}
}

// Cancel records the reply to a cancel. A prevented task must never arrive; any other may.
func (l *Ledger) Cancel(number int64, prevented bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.tasks[number]
	if e.arrivals == 0 && !e.cancelled {
		l.owed--
	}
	e.cancelled, e.prevented = true, prevented
}

// Arrive records a callback.
func (l *Ledger) Arrive(number int64, at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.tasks[number]
	if e == nil {
		l.strays++
		return
	}
	if e.arrivals++; e.arrivals == 1 {
		e.arrived, l.lastSeen = at, at
		if !e.cancelled {
			l.owed--
		}
	}
}

// Begun reports whether any task has arrived.
func (l *Ledger) Begun() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.lastSeen.IsZero()
}

// Wait returns when every due time has passed and nothing is owed, or nothing
// has arrived for patience. So a slow system is waited for, and not said to lose tasks.
func (l *Ledger) Wait(ctx context.Context, patience time.Duration) error {
	for {
		l.mu.Lock()
		overdue := time.Since(l.lastDue)
		done := overdue >= 0 && l.owed == 0 || min(overdue, time.Since(l.lastSeen)) > patience
		l.mu.Unlock()
		if done {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Summary is what became of the tasks.
type Summary struct {
	Expected, Delivered int
	Lost                int // owed, and never arrived
	Early               int // before their due time, as is any task that the ledger does not expect
	Repeated            int // arrivals after a task's first
	AfterCancel         int // arrived although their cancel said that they would not
	P50, P99, Max       time.Duration
	First, Last         time.Time
}

// Summary counts the callbacks so far. Lateness is that of each task's first.
func (l *Ledger) Summary() Summary {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := Summary{Expected: len(l.tasks), Lost: l.owed, Early: l.strays}
	var lateness []time.Duration
	for _, e := range l.tasks {
		if e.arrivals == 0 {
			continue
		}
		lateness = append(lateness, e.arrived.Sub(e.due))
		s.Repeated += e.arrivals - 1
		if e.arrived.Before(e.due) {
			s.Early++
		}
		if e.prevented {
			s.AfterCancel++
		}
		if s.First.IsZero() || e.arrived.Before(s.First) {
			s.First = e.arrived
		}
		if e.arrived.After(s.Last) {
			s.Last = e.arrived
		}
	}
	if s.Delivered = len(lateness); s.Delivered > 0 {
		slices.Sort(lateness)
		rank := func(share float64) time.Duration { return lateness[int(math.Ceil(share*float64(len(lateness))))-1] }
		s.P50, s.P99, s.Max = rank(.5), rank(.99), rank(1)
	}
	return s
}

// Check fails if a task was lost or, when strict, if any other promise was broken.
func (s Summary) Check(strict bool) error {
	if s.Lost > 0 || strict && s.Early+s.Repeated+s.AfterCancel > 0 {
		return fmt.Errorf("of %d tasks, %d lost, %d early, %d repeated, %d sent after their cancel", s.Expected, s.Lost, s.Early, s.Repeated, s.AfterCancel)
	}
	return nil
}
