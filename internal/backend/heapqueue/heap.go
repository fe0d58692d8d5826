// Package heapqueue is a delay queue on a binary heap, like Java's DelayQueue:
// O(log n) to add and to take. Package horizon drives it.
package heapqueue

import (
	"container/heap"

	"github.com/delayd/delayd/internal/task"
)

// Heap keeps hints until they are due. It is not safe for concurrent use.
type Heap struct{ hints byTime }

// New returns an empty heap.
func New() *Heap { return &Heap{} }

// Add keeps h until h.At.
func (q *Heap) Add(h task.Hint) { heap.Push(&q.hints, h) }

// Next returns the earliest hint's time, or task.Forever if the heap is empty.
func (q *Heap) Next() task.Millis {
	if len(q.hints) == 0 {
		return task.Forever
	}
	return q.hints[0].At
}

// Advance appends to due what is due by now, earliest first.
func (q *Heap) Advance(now task.Millis, due []task.Hint) []task.Hint {
	for len(q.hints) > 0 && q.hints[0].At <= now {
		due = append(due, heap.Pop(&q.hints).(task.Hint))
	}
	return due
}

type byTime []task.Hint

func (s byTime) Len() int           { return len(s) }
func (s byTime) Less(i, j int) bool { return s[i].At < s[j].At }
func (s byTime) Swap(i, j int)      { s[i], s[j] = s[j], s[i] }
func (s *byTime) Push(h any)        { *s = append(*s, h.(task.Hint)) }

func (s *byTime) Pop() any {
	last := len(*s) - 1
	h := (*s)[last]
	(*s)[last] = task.Hint{} // frees the id
	*s = (*s)[:last]
	return h
}
