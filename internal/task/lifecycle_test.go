package task

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const noon Millis = 1_800_000_000_000

var policy = Retry{MaxAttempts: 3, MinBackoff: time.Second, MaxBackoff: time.Minute}

func inState(state State) Task {
	t := New(1, Spec{ID: "a", When: When{Delay: time.Minute}}, noon)
	if t.State = state; state != Scheduled {
		t.Attempts = 1
	}
	return t
}

func TestEachStateAnswersEachRequest(t *testing.T) {
	for _, c := range []struct {
		state, afterCancel State
		outcome            Outcome
		reschedule, replay bool
	}{
		{Scheduled, Cancelled, Prevented, true, false},
		{Running, Cancelled, MaybeDelivered, false, false},
		{Retrying, Cancelled, MaybeDelivered, true, false},
		{Dead, Cancelled, MaybeDelivered, false, true},
		{Succeeded, Succeeded, Delivered, false, false},
		{Cancelled, Cancelled, MaybeDelivered, false, false},
	} {
		t.Run(c.state.String(), func(t *testing.T) {
			by := Cause{At: noon + 1}
			cancelled := inState(c.state)
			assert.Equal(t, c.state != c.afterCancel, cancelled.Cancel(by))
			assert.Equal(t, c.afterCancel, cancelled.State)
			assert.False(t, cancelled.Cancel(by))
			assert.Equal(t, c.outcome, cancelled.Outcome())

			moved, replayed := inState(c.state), inState(c.state)
			for allowed, err := range map[*bool]error{&c.reschedule: moved.Reschedule(noon+5, by), &c.replay: replayed.Replay(by)} {
				if *allowed {
					assert.NoError(t, err)
				} else {
					assert.Equal(t, WrongState, ReasonOf(err))
					assert.ErrorContains(t, err, "is "+c.state.String())
				}
			}
			assert.Equal(t, c.state, moved.State)
		})
	}
}

func TestOnlyFailuresSpendTheBudget(t *testing.T) {
	task := inState(Running)
	for _, free := range []Result{Snoozed, Held, Unknown, Released} {
		for range 10 {
			task.Conclude(Report{Result: free}, policy, noon)
		}
	}
	for _, want := range []State{Retrying, Retrying, Dead} {
		task.Conclude(Report{Result: Failed, Error: "no"}, policy, noon)
		require.Equal(t, want, task.State)
	}
	assert.Len(t, task.History, historyLength)
	assert.Equal(t, noon.Add(time.Minute), task.DueAt)

	require.NoError(t, task.Replay(Cause{At: task.DueAt + 9}))
	assert.Equal(t, task.DueAt+9, task.NextAttemptAt)
	task.Conclude(Report{Result: Failed}, policy, noon)
	assert.Equal(t, Retrying, task.State)
}

func TestNothingBringsATaskBackBeforeADeadlineThatMovedWhileItRan(t *testing.T) {
	const later = noon + 3_600_000
	by := Cause{At: noon + 61_000}
	for name, end := range map[string]func(*Task){
		"a failure":  func(t *Task) { t.Conclude(Report{Result: Failed}, policy, by.At) },
		"a hold":     func(t *Task) { t.Conclude(Report{Result: Held, Parks: true}, policy, by.At) },
		"a handback": func(t *Task) { t.Conclude(Report{Result: Released}, policy, by.At) },
		"a replay": func(task *Task) {
			task.Conclude(Report{Result: Refused}, policy, by.At)
			require.NoError(t, task.Replay(by))
		},
		"an undo": func(t *Task) {
			t.Cancel(Cause{At: by.At, Prior: t.AsPrior()})
			cancel, _ := t.Undoable()
			t.Undo(cancel, by)
		},
	} {
		task := inState(Running)
		require.NoError(t, task.Reschedule(later, Cause{At: by.At, Origin: Origin{Row: 1, At: by.At}}))
		end(&task)
		assert.Equal(t, Retrying, task.State, name)
		assert.Equal(t, later, task.NextAttemptAt, name)
	}
}

func TestBackoff(t *testing.T) {
	for _, c := range []struct {
		failures         int
		retryAfter, want time.Duration
	}{
		{1, 0, time.Second}, {2, 0, 2 * time.Second}, {6, 0, 32 * time.Second}, {7, 0, time.Minute}, {1_000_000, 0, time.Minute},
		{1, 10 * time.Second, 10 * time.Second}, {1, time.Hour, time.Minute}, {3, -time.Hour, 4 * time.Second},
	} {
		for range 50 {
			wait := policy.Backoff(c.failures, c.retryAfter)
			require.GreaterOrEqual(t, wait, c.want)
			require.LessOrEqual(t, wait, c.want+c.want/5)
		}
	}
}

func TestTimesRoundUp(t *testing.T) {
	assert.Equal(t, noon+1, New(1, Spec{When: When{Delay: time.Nanosecond}}, noon).DueAt)
	assert.Equal(t, noon+1, MillisOf(noon.Time().Add(time.Nanosecond)))
	assert.Equal(t, noon, MillisOf(noon.Time()))
}

func TestAPastTimeIsKeptAndFiresNow(t *testing.T) {
	task := New(1, Spec{When: When{At: noon - 5000}}, noon)
	assert.Equal(t, noon-5000, task.DueAt)
	assert.Equal(t, noon, task.NextAttemptAt)
}

func TestExcerptIsShortValidText(t *testing.T) {
	for _, text := range []string{strings.Repeat("\xffa", 500), strings.Repeat("订", 500), strings.Repeat("x", 500)} {
		excerpt := Excerpt(text)
		assert.True(t, utf8.ValidString(excerpt))
		assert.InDelta(t, excerptSize-2, len(excerpt), 2)
	}
}
