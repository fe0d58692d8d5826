package cli

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// completionTimeout keeps the shell from freezing on a server that does not answer.
const completionTimeout = 5 * time.Second

func (a *app) queueGet() *cobra.Command {
	return a.define(&cobra.Command{
		Use: "get QUEUE", Short: "Show a queue's settings, with its secrets masked",
		Example: "  delayd queue get order-timeout",
	}, func(ctx context.Context, args []string) error {
		var q delaydv1.Queue
		if err := a.get(ctx, queuePath(args[0]), &q); err != nil {
			return err
		}
		return a.show(&q, func() {
			rows := [][]string{{"name", q.Name}, {"paused", strconv.FormatBool(q.Paused)}}
			paths, texts := textsOf(&q)
			for _, path := range paths {
				rows = append(rows, []string{path, texts[path]})
			}
			a.table(append(rows, []string{"created_at", timeText(q.CreatedAt)}, []string{"updated_at", timeText(q.UpdatedAt)}, []string{"etag", q.Etag}))
		})
	})
}

func (a *app) queueList() *cobra.Command {
	var part, having string
	cmd := &cobra.Command{
		Use: "list", Short: "List the queues",
		Example: "  delayd queue list\n  delayd queue list --name-contains order --having dead\n  delayd queue list --json > queues.json   # queue apply takes this back",
	}
	filterFlag(cmd, &part, "name-contains", "only names with this `TEXT` anywhere, in any case")
	choiceFlag(cmd, "having", "only queues with such a task", []string{"overdue", "retrying", "dead", "due_soon"}, func(choice string) { having = choice })
	return a.define(cmd, func(ctx context.Context, _ []string) error {
		reply, err := a.allQueues(ctx, part, having)
		if err != nil {
			return err
		}
		return a.show(reply, func() {
			if len(reply.Queues) == 0 && part+having != "" {
				a.note("no queue matches")
				return
			} else if len(reply.Queues) == 0 {
				a.note("no queues yet; make one with: delayd queue put demo --url http://127.0.0.1:9000/")
				return
			}
			rows := [][]string{{"NAME", "PAUSED", "TARGET", "HOLD"}}
			for _, q := range reply.Queues {
				rows = append(rows, []string{q.Name, strconv.FormatBool(q.Paused), targetText(q), a.holdText(q.Hold)})
			}
			a.table(rows)
		})
	})
}

// allQueues joins the pages into one reply, which queue apply can take back. With no filter there is only one.
func (a *app) allQueues(ctx context.Context, part, having string) (*delaydv1.ListQueuesResponse, error) {
	query, all := url.Values{"name_contains": {part}, "having": {strings.ToUpper(having)}}, &delaydv1.ListQueuesResponse{}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	for {
		page := &delaydv1.ListQueuesResponse{}
		if err := a.get(ctx, "/v1/queues?"+query.Encode(), page); err != nil {
			return nil, err
		}
		page.Queues = append(all.Queues, page.Queues...)
		if page.NextPageToken == nil {
			return page, nil
		}
		all = page
		query.Set("page_token", page.GetNextPageToken())
	}
}

// queueNames is for shell completion, which has nowhere to show an error.
func (a *app) queueNames(cmd *cobra.Command) (names []string) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	var reply delaydv1.ListQueuesResponse
	if a.open(cmd) != nil || a.get(ctx, "/v1/queues", &reply) != nil {
		return nil
	}
	for _, q := range reply.Queues {
		names = append(names, plain(q.Name))
	}
	return names
}

func (a *app) queuePause() *cobra.Command {
	return a.queueSwitch("pause", "Stop new attempts; the queue still accepts tasks", "paused %s; it accepts tasks and fires none")
}

func (a *app) queueResume() *cobra.Command {
	return a.queueSwitch("resume", "Start attempts again, the longest overdue first", "resumed %s")
}

func (a *app) queueSwitch(verb, short, done string) *cobra.Command {
	return a.define(&cobra.Command{
		Use: verb + " QUEUE", Short: short, Example: "  delayd queue " + verb + " order-timeout",
	}, func(ctx context.Context, args []string) error {
		var q delaydv1.Queue
		if err := a.post(ctx, queuePath(args[0])+":"+verb, nil, &q); err != nil {
			return err
		}
		return a.show(&q, func() { a.say(done, q.Name) })
	})
}

func (a *app) queueStats() *cobra.Command {
	var exact bool
	cmd := &cobra.Command{
		Use: "stats QUEUE", Short: "Count a queue's tasks, and show whether it is behind, holding or failing",
		Example: "  delayd queue stats order-timeout",
	}
	cmd.Flags().BoolVar(&exact, "exact", false, "count every task; otherwise a large count stops at a cap and shows a +")
	return a.define(cmd, func(ctx context.Context, args []string) error {
		var stats delaydv1.QueueStats
		if err := a.get(ctx, fmt.Sprintf("%s?exact=%t", queuePath(args[0], "stats"), exact), &stats); err != nil {
			return err
		}
		return a.show(&stats, func() { a.table(a.statsRows(&stats)) })
	})
}

func (a *app) statsRows(s *delaydv1.QueueStats) [][]string {
	capped := cappedFigures(s.Capped)
	var soon int64
	for _, minute := range s.DuePerMinute {
		soon += minute.Count
	}
	c := s.Counts
	rows := [][]string{
		capped.row("scheduled", c.GetScheduled()), capped.row("running", c.GetRunning()), capped.row("retrying", c.GetRetrying()),
		capped.row("succeeded", c.GetSucceeded()), capped.row("cancelled", c.GetCancelled()), capped.row("dead", c.GetDead()),
		{"due_next_hour", capped.text("due_per_minute", soon)}, capped.row("overdue", s.Overdue),
	}
	if s.Overdue > 0 {
		rows = append(rows, []string{"oldest_overdue_age", task.FormatDuration(s.OldestOverdueAge.AsDuration())})
	}
	rows = append(rows, []string{"paused", strconv.FormatBool(s.Paused)})
	if s.Hold != nil {
		rows = append(rows, []string{"holding", a.holdText(s.Hold)})
	}
	if s.Failing != nil {
		rows = append(rows, []string{"failing", "since " + a.timeAndDistance(s.Failing.Since) + ": " + s.Failing.Error})
	}
	if s.ConcurrencyLimit != nil {
		rows = append(rows, []string{"concurrency_limit", fmt.Sprint(s.GetConcurrencyLimit(), " on this node")})
	}
	for _, g := range s.OverdueGroups {
		rows = append(rows, []string{"overdue_group", g.Group + " " + capped.text("overdue_groups", g.Overdue)})
	}
	if s.LastSuccessAt != nil {
		rows = append(rows, []string{"last_success_at", a.timeAndDistance(s.LastSuccessAt)})
	}
	if s.LastFailure != nil {
		rows = append(rows, []string{"last_failure", a.timeAndDistance(s.LastFailure.At) + ": " + s.LastFailure.Error})
	}
	if s.WorkerAskedAt != nil {
		rows = append(rows, []string{"worker_asked_at", a.timeAndDistance(s.WorkerAskedAt)})
	}
	return rows
}

func (a *app) holdText(hold *delaydv1.QueueStats_Hold) string {
	if hold == nil {
		return ""
	}
	return "since " + a.timeAndDistance(hold.Since) + ": " + hold.Reason
}
