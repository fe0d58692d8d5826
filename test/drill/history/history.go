// Package history is the record of a drill: every call, reply, callback and
// fault, and what the databases held at the end.
package history

import (
	"time"

	"github.com/delayd/delayd/internal/task"
)

// Time is Unix microseconds. The drill and its store share a machine, and so a clock.
type Time int64

// Now returns the present.
func Now() Time { return Time(time.Now().UnixMicro()) }

// At converts one of the store's times.
func At(m task.Millis) Time { return Time(m) * 1000 }

// Add returns t+d.
func (t Time) Add(d time.Duration) Time { return t + Time(d.Microseconds()) }

// Sub returns t-u.
func (t Time) Sub(u Time) time.Duration { return time.Duration(t-u) * time.Microsecond }

// Time converts t.
func (t Time) Time() time.Time { return time.UnixMicro(int64(t)) }

func (t Time) String() string { return t.Time().UTC().Format("15:04:05.000") }

// History is one drill.
type History struct {
	Timeout, Lease time.Duration // the same in every queue
	Queues         map[string]Queue
	Nodes          int
	Start, End     Time // End is after the drain
	Faults         []Fault
	// Overloads are when the application could not commit for a second. They may overlap.
	Overloads  []Span
	PeakMemory int     // the most bytes resident in any node
	Hung       []Time  // when requests came for the group that hangs in the fair queue
	Tasks      []*Task `json:"-"` // saved one to a line
}

// Queue is the settings of a queue whose tasks are checked.
type Queue struct {
	MaxAttempts    int
	MaxConcurrency int     // on each node
	MaxRate        float64 // 0 for none
	MaxBatch       int     // 0 for no batches
	Holds          bool
	Fair           bool
	Recurring      bool
	LatestOnly     bool // after downtime, its schedule passes over all but the latest occurrence
	Pull           bool // its lease is as long as the others', and workers extend it
}

// Span is a stretch of time.
type Span struct{ From, To Time }

// Has reports whether t is in the span.
func (s Span) Has(t Time) bool { return s.From <= t && t <= s.To }

// Harm is what a fault does, where that matters to a check.
type Harm string

// The harms. Most faults have none of these.
const (
	StoreDown Harm = "store down" // no node can use it
	NodeLost  Harm = "node lost"  // it abandons its attempts
	ShardDown Harm = "shard down" // it is the LostShard
	// ClockStepped puts the store's clock ahead and corrects it. It excuses nothing.
	ClockStepped Harm = "clock stepped"
	// These strike the receiver of one queue. They break nothing of delayd's, and so excuse no repeat.
	ReceiverDown Harm = "receiver down" // it answers 503 to everything
	NoConnection Harm = "no connection"
	BadTasks     Harm = "bad tasks"
	Wave         Harm = "wave" // of tasks that are due at its start, and take the receiver's few workers until its end
)

// LostShard is the one that a fault strikes, counted from 0.
const LostShard = 1

// Fault is one that was seen to take effect. It lasts until it has been healed.
type Fault struct {
	Span
	Kind     string
	Evidence string
	Harm     Harm   `json:",omitempty"`
	Queue    string `json:",omitempty"` // whose receiver it struck
}

// Task is all that is known of one id.
type Task struct {
	Queue, ID string
	Bad       bool `json:",omitempty"` // every request that carries it fails
	Calls     []Call
	Callbacks []Callback // in order of their answers
	Effects   int        // rows that the receiver committed
	// ReplacedEffects are those for the payload that a replace brought. Effects leaves them out.
	ReplacedEffects int     `json:",omitempty"`
	RowRefused      bool    `json:",omitempty"` // one of its outbox rows is left, with an error
	Final           *Stored // nil if the store has no such task
}

// Op is what a call asked for.
type Op string

// The calls.
const (
	Schedule   Op = "schedule"
	Cancel     Op = "cancel" // always with allow_missing
	Reschedule Op = "reschedule"
	Replay     Op = "replay"
	Get        Op = "get"
	Replace    Op = "replace" // at most one request for each id
	// These two last until their operation is seen to be done, and show no row.
	BulkCancel Op = "bulk cancel" // of SCHEDULED tasks
	Undo       Op = "undo"
)

// Reply is how a call ended.
type Reply string

// The ends of a call.
const (
	OK         Reply = "ok"
	NoReply    Reply = "no reply" // it may take effect at any later time, or never
	NotFound   Reply = "not found"
	WrongState Reply = "wrong state"
	Unexpected Reply = "unexpected error"
	Committed  Reply = "committed" // to the outbox
	RolledBack Reply = "rolled back"
)

// Call is one request to the API, or one outbox transaction.
type Call struct {
	Op             Op
	Request        string `json:",omitempty"` // its request_id
	Outbox         bool   `json:",omitempty"`
	Sent, Returned Time
	Due            Time `json:",omitempty"` // the earliest time that it can be taken to ask for
	Reply          Reply
	Error          string       `json:",omitempty"`
	Created        bool         `json:",omitempty"`
	Outcome        task.Outcome `json:",omitempty"` // of a cancel, or for the key that a replace ended
	Row            Row          `json:",omitzero"`  // as an OK reply showed it
}

// Row is a task at one moment.
type Row struct {
	Key      string
	State    task.State
	Attempts int
	DueAt    Time
}

// Stored is a task's row at the end.
type Stored struct {
	Row
	CreatedAt Time
	Shard     int          `json:",omitempty"`
	Payload   Payload      `json:",omitempty"`
	Events    []task.Event // the latest 20
	Truncated bool         `json:"-"` // Events are taken from a history that was full
}

// Payload says which of an id's payloads a row or a callback had. It is empty for any other bytes.
type Payload string

// The payloads.
const (
	Original    Payload = "original"
	Replacement Payload = "replacement"
)

// Callback is one task that reached the receiver, alone or in a batch, or that reached a worker.
type Callback struct {
	At, Answered Time
	Key          string
	Attempt      int
	DueAt        Time
	Answer       task.Result
	SnoozeUntil  Time    `json:",omitempty"`
	Payload      Payload `json:",omitempty"`
	Garbled      bool    `json:",omitempty"` // the payload was not the task's
	Batch        int     `json:",omitempty"` // how many tasks its request carried, if that was a batch
	Mishap       Mishap  `json:",omitempty"`
}

// Mishap is why delayd got no result for a task of a batch.
type Mishap string

// The mishaps.
const (
	BatchFailed  Mishap = "failed as a whole"
	LeftOut      Mishap = "left a task out of its reply"
	BatchStalled Mishap = "committed and then timed out"
)

// Mishaps lists them all.
func Mishaps() []Mishap { return []Mishap{BatchFailed, LeftOut, BatchStalled} }
