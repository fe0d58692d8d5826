// Package wheel is a hierarchical hashed timing wheel with a millisecond tick.
// It owns no clock and no goroutine: package horizon drives it.
//
// Think of a time as a number in base 64. Each digit has a level of 64 slots,
// so a slot is 1 ms wide on level 0, 64 ms on level 1, 4,096 ms on level 2, and
// so on. A hint goes to the level of the highest digit in which its time
// differs from the wheel's, into the slot that this digit names.
//
// Say the wheel is at 70, with the digits (0 1 6), and a hint is due at 4,300,
// or (1 3 12):
//
//	at    70  (0 1 6)   the top digit differs     level 2, slot 1
//	at 4,096  (1 0 0)   that slot begins; move to level 1, slot 3
//	at 4,288  (1 3 0)   that slot begins; move to level 0, slot 12
//	at 4,300  (1 3 12)  that slot begins; the hint is due
//
// Adding is O(1), and a hint moves at most once a level. A wide slot only ever
// hands its hints down, so none comes out before its own millisecond, to which
// task.Millis has rounded it up. A bitmap of each level's occupied slots finds
// the next one that matters: the driver above wakes three times, not 4,230.
package wheel

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/delayd/delayd/internal/task"
)

const (
	digitBits = 6
	slots     = 1 << digitBits
	levels    = 11 // enough digits for any task.Millis
)

// Wheel keeps hints until they are due. It is not safe for concurrent use.
type Wheel struct {
	now    task.Millis
	levels [levels]level
}

type level struct {
	occupied uint64 // a bit for each slot that is not empty
	slots    [slots][]task.Hint
}

// New returns an empty wheel that stands at now.
func New(now task.Millis) *Wheel { return &Wheel{now: now} }

// Add keeps h until h.At. One that is overdue comes out at the next Advance.
func (w *Wheel) Add(h task.Hint) {
	at := max(h.At, w.now)
	digit := (bits.Len64(uint64(at^w.now)|1) - 1) / digitBits
	slot := at >> (digit * digitBits) % slots
	l := &w.levels[digit]
	l.slots[slot] = append(l.slots[slot], h)
	l.occupied |= 1 << slot
}

// Next returns when Advance next has work to do, or task.Forever if the wheel
// is empty. That work may be only to move hints down a level.
func (w *Wheel) Next() task.Millis {
	_, _, begins := w.first()
	return begins
}

// Advance moves the wheel to now, and appends to due what is due by then,
// earliest first. now may be earlier than it was the last time.
func (w *Wheel) Advance(now task.Millis, due []task.Hint) []task.Hint {
	if now < w.now {
		w.rewind(now)
	}
	for {
		l, slot, begins := w.first()
		if l == nil || begins > now {
			w.now = now
			return due
		}
		w.now = begins
		hints := l.take(slot)
		if l == &w.levels[0] {
			// Overdue hints share the slot that was current when they were added.
			slices.SortFunc(hints, func(a, b task.Hint) int { return cmp.Compare(a.At, b.At) })
			due = append(due, hints...)
			continue
		}
		for _, h := range hints {
			w.Add(h)
		}
	}
}

// first finds the earliest occupied slot. Every slot of a level begins before
// any of the level above, and none lies behind the wheel's time.
func (w *Wheel) first() (l *level, slot int, begins task.Millis) {
	for digit := range w.levels {
		l = &w.levels[digit]
		if l.occupied != 0 {
			slot = bits.TrailingZeros64(l.occupied)
			shift := digit * digitBits
			return l, slot, (w.now>>shift&^(slots-1) | task.Millis(slot)) << shift
		}
	}
	return nil, 0, task.Forever
}

// rewind places every hint afresh, because places are relative to the wheel's time.
func (w *Wheel) rewind(now task.Millis) {
	var all []task.Hint
	for l, slot, _ := w.first(); l != nil; l, slot, _ = w.first() {
		all = append(all, l.take(slot)...)
	}
	w.now = now
	for _, h := range all {
		w.Add(h)
	}
}

func (l *level) take(slot int) []task.Hint {
	hints := l.slots[slot]
	l.slots[slot] = nil
	l.occupied &^= 1 << slot
	return hints
}
