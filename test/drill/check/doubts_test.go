package check

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/test/drill/history"
)

func TestADrillThatProvesTooLittleIsInDoubt(t *testing.T) {
	prompt := slices.Repeat([]*history.Task{life(task.Succeeded, succeeds(2001))}, enoughForMedian)
	longAgo := fault(-20_000, -15_000, "")
	losses := slices.Repeat(fault(-20_000, -15_000, history.NodeLost), enoughLosses)
	recovered := append(slices.Clone(prompt), life(task.Succeeded, abandoned(0), succeeds(9500)))
	for name, c := range map[string]struct {
		history *history.History
		want    string
	}{
		"no fault":                    {drill(nil, prompt...), "no fault took effect"},
		"only the receiver's faults":  {drill(trouble(0, 1000, history.BadTasks), prompt...), "no fault took effect"},
		"no calm at the end":          {drill(fault(50_000, 51_000, ""), prompt...), "no calm stretch"},
		"overloaded past the cap":     {overloaded(drill(longAgo, prompt...), span(50_000, 60_001)), "overloaded for 10s of 1m40s"},
		"lost nodes, and no recovery": {drill(losses, prompt...), "no recovery was timed"},
		"a recovery that was excused": {overloaded(drill(longAgo, recovered...), span(8000, 9000)), "no recovery was timed"},
		"no reschedule in flight":     {drill(longAgo, movedTo9000(1100, 0, succeeds(9000))), "no outbox reschedule met an attempt"},
		"no group that hangs":         {drillOn(history.Queue{Fair: true}, longAgo, prompt...), "the group that hangs"},
		"only healthy batches":        {drillOn(history.Queue{MaxBatch: 8}, longAgo, prompt...), "no batch of several failed as a whole"},
		"none: overloaded to the cap": {history: overloaded(drill(longAgo, prompt...), span(50_000, 60_000))},
		"none: a recovery was timed":  {history: drill(losses, recovered...)},
		"none: slow with no store":    {history: overloaded(drill(fault(-40_000, -15_000, history.StoreDown), prompt...), span(-40_000, -15_000))},
		"none: a lost node was idle":  {history: drill(losses[:1], prompt...)},
	} {
		t.Run(name, func(t *testing.T) {
			doubts := Run(c.history).Doubts
			if c.want == "" {
				assert.Empty(t, doubts)
			} else {
				assert.Contains(t, strings.Join(doubts, "\n"), c.want)
			}
		})
	}
}

func TestCallbacksWithNoExcuseAreCounted(t *testing.T) {
	good := life(task.Succeeded, succeeds(2001))
	assert.Equal(t, 1, judge(fault(20_000, 21_000, ""), good).CalmAccepted)
	assert.Zero(t, judge(fault(-5000, -4000, ""), good).CalmAccepted)
}
