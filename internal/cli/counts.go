package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

func (a *app) queueTotals() *cobra.Command {
	return a.define(&cobra.Command{
		Use: "totals", Short: "Count the tasks of all queues together, and name the next hour's biggest wave",
		Example: "  delayd queue totals",
	}, func(ctx context.Context, _ []string) error {
		var totals delaydv1.Totals
		if err := a.get(ctx, "/v1/totals", &totals); err != nil {
			return err
		}
		return a.show(&totals, func() { a.table(totalsRows(&totals)) })
	})
}

func totalsRows(t *delaydv1.Totals) [][]string {
	capped := cappedFigures(t.Capped)
	var soon int64
	var wave *delaydv1.Totals_Minute
	for _, minute := range t.DuePerMinute {
		soon += minute.Count
		if minute.BusiestCount > wave.GetBusiestCount() {
			wave = minute
		}
	}
	c := t.Counts
	rows := [][]string{
		capped.row("queues", t.Queues), capped.row("scheduled", c.GetScheduled()), capped.row("running", c.GetRunning()), capped.row("retrying", c.GetRetrying()),
		capped.row("dead", c.GetDead()), {"due_next_hour", capped.text("due_per_minute", soon)}, capped.row("overdue", t.Overdue),
	}
	if wave != nil {
		rows = append(rows, []string{"biggest_wave", fmt.Sprintf("%s of %s at %s", capped.text("due_per_minute", wave.BusiestCount), wave.BusiestQueue, timeText(wave.Start))})
	}
	if len(t.FailingQueues) > 0 {
		rows = append(rows, []string{"failing", strings.Join(t.FailingQueues, " ")})
	}
	return rows
}

func (a *app) taskCount() *cobra.Command {
	var r delaydv1.ListTasksRequest
	cmd := &cobra.Command{
		Use: "count QUEUE", Short: "Count the tasks that meet a filter",
		Example: "  delayd task count order-timeout --state dead --changed-by replay-1",
	}
	stateFlag(cmd, &r.State, task.Scheduled, task.Running, task.Retrying, task.Succeeded, task.Cancelled, task.Dead)
	filterFlag(cmd, &r.IdPrefix, "id-prefix", "only ids that start with this `PREFIX`")
	filterFlag(cmd, &r.ChangedBy, "changed-by", "only tasks that this bulk `OPERATION` changed")
	return a.define(cmd, func(ctx context.Context, args []string) error {
		var reply delaydv1.CountTasksResponse
		if err := a.get(ctx, queuePath(args[0], "tasks")+":count?"+listQuery(&r).Encode(), &reply); err != nil {
			return err
		}
		return a.show(&reply, func() { a.say("%s", countText(reply.Count, reply.Capped)) })
	})
}

// cappedFigures names the figures of a reply that stopped at a cap.
type cappedFigures []string

func (c cappedFigures) text(name string, n int64) string {
	return countText(n, slices.Contains(c, name))
}

func (c cappedFigures) row(name string, n int64) []string { return []string{name, c.text(name, n)} }

// countText puts a + after a count that stopped at a cap.
func countText(n int64, capped bool) string {
	if capped {
		return fmt.Sprintf("%d+", n)
	}
	return fmt.Sprint(n)
}
