package relay

import (
	"crypto/sha256"
	"database/sql"
	"encoding/base32"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/task"
)

const (
	opSchedule   = "schedule"
	opReschedule = "reschedule"
	opCancel     = "cancel"
	opReplace    = "replace"

	// clockStep is how far back an outbox's clock may be taken to have gone since a row was written.
	clockStep = time.Minute
)

// row is one row of an outbox, and what became of it.
type row struct {
	id        int64
	createdAt task.Millis // on the outbox's clock
	writtenAt task.Millis // the same on the store's clock, or 0 if it cannot be believed
	retried   bool        // Outbox.Retry has cleared its error
	op, queue string
	task.Spec
	// Read as text, because SQLite lets any value into a column of integers.
	delayMS, dueAtMS sql.NullString
	payloadSize      int   // Payload is left out if this is over the limit
	badPayload       error // why the column's value is no payload

	decided bool
	changed bool  // it has changed its task
	err     error // why it was refused
}

func byQueue(rows []*row) map[string][]*row {
	queues := map[string][]*row{}
	for _, r := range rows {
		queues[r.queue] = append(queues[r.queue], r)
	}
	return queues
}

// rowsOwnFault is the reasons for which a row is refused for good.
var rowsOwnFault = []task.Reason{
	task.InvalidArgument, task.LimitExceeded, task.PermissionDenied, task.QueueNotFound, task.TaskNotFound, task.PayloadConflict, task.WrongState,
}

// decide takes the store's answer. An outage, or a fault of delayd's, leaves the row waiting.
func (r *row) decide(err error) {
	r.decided, r.err = err == nil || slices.Contains(rowsOwnFault, task.ReasonOf(err)), err
}

// key is the same whenever the row is applied, so an inbox knows its task again
// even if retention has removed it before the row could be deleted.
func (r *row) key() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %d %d", r.queue, r.ID, r.id, int64(r.createdAt)))
	return base32.StdEncoding.EncodeToString(sum[:])[:26] // in the form of a random one
}

// parse refuses the invalid rows of a read that has just ended.
func (r *Relay) parse(rows []*row, began time.Time, outboxNow task.Millis) {
	now := r.Intake.Store.Now()
	// Counted back from now, or a step of the store's clock during the read would pass for a slow read, and delays would end early.
	before := now - task.Millis(time.Since(began).Milliseconds()) - 1
	for _, row := range rows {
		if err := row.parse(r.Outbox.prefix, now, skewOf(before, outboxNow, now)); err != nil {
			row.decide(err)
		}
	}
}

// parse checks the row and fills its Spec in. skew is how far the store's clock is ahead of the outbox's.
func (r *row) parse(prefix string, now task.Millis, skew time.Duration) error {
	r.op, r.Key = strings.ToLower(strings.TrimSpace(r.op)), r.key()
	r.RequestID, r.Origin = r.Key, task.Origin{Row: r.id, At: r.createdAt}
	switch {
	case r.op != opSchedule && r.op != opReplace && r.op != opReschedule && r.op != opCancel:
		return task.Invalid("op", "%s is not schedule, replace, reschedule or cancel", task.Quote(r.op))
	case !strings.HasPrefix(r.queue, prefix):
		return task.Refuse(task.PermissionDenied, "queue: this outbox may use only queues whose names start with %q", prefix)
	}
	// A writer may have set the column itself. A cancel is never refused for that, but must keep its place in the order.
	outboxNow := now.Add(-skew)
	misdated := r.createdAt > outboxNow.Add(clockStep) || r.createdAt < task.EarliestTime
	if !misdated {
		r.writtenAt = r.createdAt.Add(skew)
	} else if r.op == opCancel {
		r.Origin.At = outboxNow.Add(time.Second)
	}
	if err := task.CheckID("task_id", r.ID); err != nil || r.op == opCancel {
		return err
	}
	if r.op == opReplace {
		r.IfExists = task.Replace
	}
	if r.op != opReschedule && r.badPayload != nil {
		return r.badPayload
	}
	if r.op != opReschedule && r.payloadSize > task.MaxPayload {
		return task.Refuse(task.LimitExceeded, "payload: is %d bytes, over the limit of 256 KiB; send a reference to the data instead", r.payloadSize)
	}

	switch {
	case r.delayMS.Valid == r.dueAtMS.Valid:
		return task.Invalid("delay_ms", "set exactly one of delay_ms and due_at_ms, and leave the other NULL")
	case misdated && (r.delayMS.Valid || r.op == opReplace):
		return task.Invalid("created_at_ms", "%d is not a past time in Unix milliseconds, and a delay or a replace depends on it; "+
			"it may be in another unit or in local time, so leave the column for the database to set", int64(r.createdAt))
	case r.delayMS.Valid:
		delay, ok := parseMillis(r.delayMS.String)
		if !ok || delay > task.Millis(task.MaxDelay.Milliseconds()) {
			return task.Invalid("delay_ms", "%s is not a number of milliseconds from 0 to 10 years", task.Quote(r.delayMS.String))
		}
		// The cap takes off only the rounding of a delay that is right at the limit.
		r.When.At = min((r.createdAt + delay).Add(skew), now.Add(task.MaxDelay))
	default:
		at, ok := parseMillis(r.dueAtMS.String)
		r.When.At = at
		if !ok || at == 0 || r.When.Check(now) != nil {
			return task.Invalid("due_at_ms", "%s is not a time from 2000 to 10 years ahead, in Unix milliseconds (not seconds)", task.Quote(r.dueAtMS.String))
		}
	}
	return nil
}

func parseMillis(text string) (task.Millis, bool) {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || !(number >= 0 && number < 1<<53) {
		return 0, false
	}
	return task.Millis(math.Ceil(number)), true
}

// skewOf returns how far the store's clock is ahead of an outbox's, given the
// outbox's reading and estimates of the store's on either side of it. It errs
// on the late side, and is 0 for clocks that agree as far as can be told.
func skewOf(before, outbox, after task.Millis) time.Duration {
	const estimateLag = 100 * time.Millisecond // the most that the estimates are taken to be behind
	if skew := after.Sub(outbox); before > outbox || skew < -estimateLag {
		return skew
	}
	return 0
}
