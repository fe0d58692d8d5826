// Package check holds a history to delayd's promises. It shares no logic with
// the server: what a task may do is written out here a second time.
package check

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/test/drill/history"
)

// Name names a check.
type Name string

// The checks.
const (
	Durable        Name = "durable"
	NeverEarly     Name = "never early"
	StaysMoved     Name = "stays moved"
	OnTime         Name = "on time"
	Recovery       Name = "recovery"
	OnceBarFaults  Name = "once, bar faults"
	CurrentAttempt Name = "current attempt only"
	EffectOnce     Name = "effect once"
	HonestCancel   Name = "honest cancel"
	AppliedOnce    Name = "sent twice, applied once"
	Replaced       Name = "replace"
	Undone         Name = "undo"
	FreshAnswers   Name = "fresh answers"
	NoBadNeighbour Name = "no bad neighbour"
	OutageHeld     Name = "outage held"
	FindsCapacity  Name = "finds capacity"
	FairShare      Name = "fair share"
	Batches        Name = "batches"
	MaxRate        Name = "max_rate"
	Bounded        Name = "bounded"
	Lifecycle      Name = "lifecycle"
)

// Names lists every check.
func Names() []Name {
	return []Name{
		Durable, NeverEarly, StaysMoved, OnTime, Recovery, OnceBarFaults, CurrentAttempt, EffectOnce, HonestCancel,
		Replaced, Undone, AppliedOnce, FreshAnswers, NoBadNeighbour, OutageHeld, FindsCapacity, FairShare, Batches, MaxRate, Bounded, Lifecycle,
	}
}

// memoryLimit is the same whatever the drill's size, while the backlog grows with it.
const memoryLimit = 256 << 20

// Result is the verdict on a history, and its figures.
type Result struct {
	// Violations has at most one line for each key and check.
	Violations map[Name][]string
	// Doubts say why a history proves too little, even with no violation.
	Doubts []string

	Tasks, Faults int
	Prevented     int // keys whose cancel or replace said so
	Replaced      int // ids
	Undone        int // tasks that an undo brought back
	PassedOver    int // and that it left, for a cancel or a replace that came first
	Pulled        int // tasks of a pull queue
	Lapsed        int // their leases that ran out
	Occurrences   int // tasks of a schedule
	Missed        int // more of them, which their schedules passed over after an outage of the store
	MovedInFlight int // outbox reschedules that met an attempt
	Unanswered    int // calls
	Repeats       int // callbacks after one that was accepted
	Recoveries    int // attempts that followed a lease's end, with the store up throughout
	// WorstRecovery is the longest of those, from the abandoned claim to the next.
	WorstRecovery time.Duration
	Overloaded    time.Duration // in all, with the store up
	// CalmLateness is that of each first attempt with no fault near, in rising order.
	CalmLateness []time.Duration
	// CalmAccepted counts the callbacks that were accepted where no fault would excuse a repeat.
	CalmAccepted int
	// WorstNeighbour is the longest that a good task waited beside bad ones, with the store up.
	WorstNeighbour time.Duration
	// BesideLostShard counts the attempts that fell due on one shard while another was down.
	BesideLostShard      int
	WorstBesideLostShard time.Duration
	ReceiverOutages      []ReceiverOutage
	Waves                []Wave
	// Mishaps counts the tasks that got no result in a batch of several.
	Mishaps map[history.Mishap]int
}

type checker struct {
	*history.History // with a task for each key
	Result
	timeline
	calm map[int][]time.Duration // by how many troubles came before

	calmAtEnd        int // first attempts in the calm after the last trouble
	hiddenRecoveries int // that only an overload kept from being timed
}

// Run makes every check.
func Run(h *history.History) Result {
	keys := *h
	keys.Tasks = nil
	for _, t := range h.Tasks {
		keys.Tasks = append(keys.Tasks, byKey(t)...)
	}
	c := &checker{History: &keys, timeline: newTimeline(&keys), calm: map[int][]time.Duration{}}
	c.Violations, c.Result.Tasks, c.Result.Faults = map[Name][]string{}, len(h.Tasks), len(h.Faults)
	// The application shares the store's server, so it is slow for a reason while that is down.
	c.Overloaded = merged(c.overloads, c.storeDown).length() - c.storeDown.length()
	c.Mishaps = map[history.Mishap]int{}
	ids := slices.DeleteFunc(slices.Clone(h.Tasks), c.missed)
	keys.Tasks, c.Missed = slices.DeleteFunc(keys.Tasks, c.missed), len(h.Tasks)-len(ids)
	c.each(ids, map[Name]func(*history.Task) error{Replaced: c.replaced, AppliedOnce: appliedOnce, Lifecycle: c.lifecycle})
	c.each(keys.Tasks, map[Name]func(*history.Task) error{
		Durable: c.durable, NeverEarly: neverEarly, OnTime: c.onTime, Recovery: c.recovery, OnceBarFaults: c.onceBarFaults,
		CurrentAttempt: currentAttempt, EffectOnce: effectOnce, HonestCancel: c.honestCancel, Undone: c.undone,
		FreshAnswers: freshAnswers, NoBadNeighbour: c.noBadNeighbour, StaysMoved: c.staysMoved, Batches: c.batches,
	})
	c.countKinds(ids)
	c.precision()
	c.outagesHeld()
	c.findsCapacity()
	c.fairShare()
	c.maxRate()
	if h.PeakMemory > memoryLimit {
		c.violate(Bounded, "a node held %d MiB; the limit is %d", h.PeakMemory>>20, memoryLimit>>20)
	}
	c.Doubts = c.doubts()
	return c.Result
}

// missed reports whether a task is an occurrence that its schedule was right to pass over.
// Schedules work 10 s ahead, so with 5 s for the nodes to return, an outage of under 5 s costs none.
func (c *checker) missed(t *history.Task) bool {
	if !c.Queues[t.Queue].LatestOnly || t.Final != nil && t.Final.State != task.Cancelled || len(t.Callbacks) > 0 {
		return false
	}
	_, due, _ := task.ParseOccurrenceID(t.ID)
	return slices.ContainsFunc(c.outages[t.Queue], func(s history.Span) bool {
		return s.To.Sub(s.From) >= Promised && spans{s}.touch(history.At(due).Add(-Promised), history.At(due).Add(Promised))
	})
}

func (c *checker) countKinds(tasks []*history.Task) {
	for _, t := range tasks {
		if _, _, ok := task.ParseOccurrenceID(t.ID); ok {
			c.Occurrences++
		}
		if c.Queues[t.Queue].Pull {
			c.Pulled++
		}
		for _, e := range events(t) {
			if lapsed(e) {
				c.Lapsed++
			}
		}
	}
}

// lapsed reports whether a worker let the attempt's lease run out.
func lapsed(e task.Event) bool {
	return e.Result == task.Failed && strings.HasPrefix(e.Error, "the lease ran out")
}

func (c *checker) each(tasks []*history.Task, checks map[Name]func(*history.Task) error) {
	for name, check := range checks {
		for _, t := range tasks {
			if err := check(t); err != nil {
				c.violate(name, "%s: %v", t.ID, err)
			}
		}
	}
}

func (c *checker) violate(name Name, format string, args ...any) {
	c.Violations[name] = append(c.Violations[name], fmt.Sprintf(format, args...))
}

// asked reports whether a call of this kind may have taken effect.
func asked(t *history.Task, op history.Op) bool {
	return slices.ContainsFunc(t.Calls, func(c history.Call) bool { return c.Op == op && mayHaveApplied(c) })
}

func mayHaveApplied(c history.Call) bool { return acknowledged(c) || c.Reply == history.NoReply }

func acknowledged(c history.Call) bool { return c.Reply == history.OK || c.Reply == history.Committed }

func answered(t *history.Task, answer task.Result) bool {
	return slices.ContainsFunc(t.Callbacks, func(c history.Callback) bool { return c.Answer == answer })
}

// events returns what happened to a task after it was scheduled.
func events(t *history.Task) []task.Event {
	if t.Final == nil {
		return nil
	}
	all := t.Final.Events
	if len(all) > 0 && all[0].Type == task.Created {
		return all[1:]
	}
	return all
}

// truncated reports whether the store may have dropped the task's first events.
func truncated(t *history.Task) bool {
	return t.Final != nil && (t.Final.Truncated || len(t.Final.Events) >= 20)
}

// recorded returns the store's account of an attempt, or the zero Event.
func recorded(t *history.Task, attempt int) task.Event {
	for _, e := range events(t) {
		if e.Type == task.Attempted && e.Attempt == attempt {
			return e
		}
	}
	return task.Event{}
}
