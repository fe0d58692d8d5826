package check

import (
	"fmt"
	"slices"
	"time"

	"github.com/delayd/delayd/test/drill/history"
)

const (
	// overloadPercent is the most of a drill for which an overload may be the excuse.
	overloadPercent = 10
	// enoughLosses is how many lost nodes must, between them, have had an attempt under way.
	enoughLosses = 3
)

// doubts says where excuses, or a lack of faults, have left the checks too little to judge.
func (c *checker) doubts() (doubts []string) {
	if whole := c.End.Sub(c.Start); c.Overloaded > whole*overloadPercent/100 {
		doubts = append(doubts, fmt.Sprintf("the machine was overloaded for %s of %s, and the limit is %d%%; lower RATE",
			c.Overloaded.Round(time.Second), whole.Round(time.Second), overloadPercent))
	}
	if len(c.breakages) == 0 {
		doubts = append(doubts, "no fault took effect")
	}
	losses := 0
	for _, f := range c.History.Faults {
		if f.Harm == history.NodeLost && !c.storeDown.touch(f.From, f.From.Add(c.Lease+Promised)) {
			losses++
		}
	}
	if c.Recoveries == 0 && (losses >= enoughLosses || c.hiddenRecoveries > 0) {
		doubts = append(doubts, fmt.Sprintf("no recovery was timed, though %d nodes were lost with the store up, and an overload hid %d", losses, c.hiddenRecoveries))
	}
	if len(c.shardDown) > 0 && c.BesideLostShard < enoughForMedian {
		doubts = append(doubts, fmt.Sprintf("only %d attempts fell due beside the shard that was down", c.BesideLostShard))
	}
	if c.calmAtEnd == 0 {
		doubts = append(doubts, "no calm stretch followed the last fault, to show that the backend is back")
	}
	return append(doubts, c.unexercised()...)
}

// unexercised names the cases that the workload aims at, and that never came about.
func (c *checker) unexercised() (doubts []string) {
	if c.MovedInFlight == 0 && slices.ContainsFunc(c.History.Tasks, func(t *history.Task) bool { return outboxMove(t) != nil }) {
		doubts = append(doubts, "no outbox reschedule met an attempt")
	}
	for _, q := range c.Queues {
		if q.Fair && len(c.Hung) == 0 {
			doubts = append(doubts, "no request came for the group that hangs")
		}
		for _, mishap := range history.Mishaps() {
			if q.MaxBatch > 0 && c.Mishaps[mishap] == 0 {
				doubts = append(doubts, fmt.Sprint("no batch of several ", mishap))
			}
		}
	}
	return doubts
}
