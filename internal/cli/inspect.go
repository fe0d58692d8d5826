package cli

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

func (a *app) taskGet() *cobra.Command {
	return a.define(&cobra.Command{
		Use: "get QUEUE ID", Short: "Show a task with its payload and history",
		Example: "  delayd task get order-timeout order-1001\n  delayd task get order-timeout order-1001 --json | jq .payload",
	}, func(ctx context.Context, args []string) error {
		var t delaydv1.Task
		if err := a.get(ctx, queuePath(args[0], "tasks", args[1]), &t); err != nil {
			return err
		}
		return a.show(&t, func() {
			a.table(slices.DeleteFunc([][]string{
				{"queue", t.Queue}, {"id", t.Id}, {"state", stateText(&t)}, {"key", t.Key},
				{"created_at", timeAndDistance(t.CreatedAt)}, {"due_at", timeAndDistance(t.DueAt)},
				{"next_attempt_at", timeAndDistance(t.NextAttemptAt)}, {"finished_at", timeAndDistance(t.FinishedAt)},
				{"attempts", fmt.Sprint(t.Attempts)}, {"last_error", t.LastError},
				{"content_type", t.ContentType}, {"payload", payloadText(t.Payload)},
			}, func(row []string) bool { return row[1] == "" }))
			if len(t.History) == 0 {
				return
			}
			rows := [][]string{{"AT", "EVENT", "DETAIL"}}
			for _, e := range t.History {
				rows = append(rows, eventRow(e))
			}
			a.say("")
			a.table(rows)
		})
	})
}

func eventRow(e *delaydv1.Event) []string {
	name := strings.ToLower(enumText(e, "type", e.Type))
	var details []string
	add := func(when bool, format string, value any) {
		if when {
			details = append(details, fmt.Sprintf(format, value))
		}
	}
	if e.Attempt != nil {
		name = fmt.Sprint(name, " ", e.GetAttempt())
	}
	result := enumText(e, "result", e.Result)
	add(result != delaydv1.Event_RESULT_UNSPECIFIED.String(), "%s", result)
	add(e.Duration != nil, "took %s", task.FormatDuration(e.Duration.AsDuration()))
	add(e.GetStatus() != 0 && !strings.HasPrefix(e.GetError(), "HTTP "), "HTTP %d", e.GetStatus())
	add(e.GetError() != "", "%s", e.GetError())
	add(e.GetReply() != "", "reply: %s", strings.TrimSpace(e.GetReply()))
	add(e.GetActor() != "", "by %s", e.GetActor())
	add(e.GetOperationId() != "", "in operation %s", e.GetOperationId())
	add(e.OldTime != nil, "was %s", timeText(e.OldTime))
	add(e.NewTime != nil, "next %s", timeText(e.NewTime))
	return []string{timeText(e.At), name, strings.Join(details, ", ")}
}

func (a *app) taskList() *cobra.Command {
	var r delaydv1.ListTasksRequest
	var all bool
	cmd := &cobra.Command{
		Use: "list [QUEUE]", Short: "List the tasks of one queue or of all, by id",
		Example: `  delayd task list order-timeout --state dead
  delayd task list --id-prefix order-1001
  delayd task list order-timeout --all --json | jq -r '.tasks[].id'`,
	}
	stateFlag(cmd, &r.State, task.Scheduled, task.Running, task.Retrying, task.Succeeded, task.Cancelled, task.Dead)
	filterFlag(cmd, &r.IdPrefix, "id-prefix", "only ids that start with this `PREFIX`")
	cmd.Flags().Int32Var(&r.PageSize, "page-size", 0, "`N` tasks a page, at most 1000 (default 100, or 1000 with --all)")
	cmd.Flags().StringVar(&r.PageToken, "page-token", "", "go on from the page that gave this `TOKEN`")
	cmd.Flags().BoolVar(&all, "all", false, "print every page")
	return a.define(cmd, func(ctx context.Context, args []string) error {
		if all && r.PageSize == 0 {
			r.PageSize = task.MaxBatch
		}
		query := url.Values{"id_prefix": {r.IdPrefix}, "page_size": {fmt.Sprint(r.PageSize)}, "page_token": {r.PageToken}}
		if r.State != 0 {
			query.Set("state", r.State.String())
		}
		queue := allQueues
		if len(args) > 0 {
			queue = args[0]
		}
		for first := true; ; first = false {
			var page delaydv1.ListTasksResponse
			if err := a.get(ctx, queuePath(queue, "tasks")+"?"+query.Encode(), &page); err != nil {
				return err
			}
			err := a.show(&page, func() {
				switch rows := taskRows(page.Tasks); {
				case !first:
					a.table(rows[1:])
				case len(page.Tasks) == 0:
					a.note("no tasks match")
				default:
					a.table(rows)
				}
				if !all && page.NextPageToken != "" {
					a.note("there are more; add --all, or --page-token %s", page.NextPageToken)
				}
			})
			if err != nil || !all || page.NextPageToken == "" {
				return err
			}
			query.Set("page_token", page.NextPageToken)
		}
	})
}

// taskRows starts with the headings.
func taskRows(tasks []*delaydv1.Task) [][]string {
	rows := [][]string{{"QUEUE", "ID", "STATE", "DUE", "ATTEMPTS", "LAST ERROR"}}
	for _, t := range tasks {
		rows = append(rows, []string{t.Queue, t.Id, stateText(t), timeText(t.DueAt), fmt.Sprint(t.Attempts), t.LastError})
	}
	return rows
}

func (a *app) taskDead() *cobra.Command {
	return a.define(&cobra.Command{
		Use: "dead QUEUE", Short: "Group a queue's DEAD tasks by their last error",
		Example: `  delayd task dead order-timeout
  delayd bulk replay order-timeout --last-error "HTTP 500 Internal Server Error"   # replay one group`,
	}, func(ctx context.Context, args []string) error {
		var reply delaydv1.ListDeadGroupsResponse
		if err := a.get(ctx, queuePath(args[0], "deadGroups"), &reply); err != nil {
			return err
		}
		return a.show(&reply, func() {
			if len(reply.Groups) == 0 {
				a.note("%s has no DEAD tasks", args[0])
				return
			}
			rows := [][]string{{"TASKS", "LATEST", "EXAMPLE", "LAST ERROR"}}
			for _, g := range reply.Groups {
				rows = append(rows, []string{fmt.Sprint(g.Count), timeText(g.LatestAt), g.ExampleId, g.LastError})
			}
			a.table(rows)
			if reply.Capped {
				a.note("only the latest DEAD tasks were grouped; there are more")
			}
		})
	})
}
