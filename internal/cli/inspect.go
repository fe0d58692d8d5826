package cli

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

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
				{"queue", t.Queue}, {"id", t.Id}, {"state", t.GetState().String()}, {"key", t.Key},
				{"created_at", a.timeAndDistance(t.CreatedAt)}, {"due_at", a.timeAndDistance(t.DueAt)},
				{"next_attempt_at", a.timeAndDistance(t.NextAttemptAt)}, {"finished_at", a.timeAndDistance(t.FinishedAt)},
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
	name := strings.ToLower(e.Type.String())
	var details []string
	add := func(when bool, format string, value any) {
		if when {
			details = append(details, fmt.Sprintf(format, value))
		}
	}
	if e.Attempt != nil {
		name = fmt.Sprint(name, " ", e.GetAttempt())
	}
	result := e.Result.String()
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
	cmd := &cobra.Command{
		Use: "list [QUEUE]", Short: "List the tasks of one queue or of all",
		Example: `  delayd task list order-timeout --state dead
  delayd task list --id-contains 1001
  delayd task list order-timeout --order-by next_attempt_at
  delayd task list order-timeout --all --json | jq -r '.tasks[].id'`,
	}
	listFlags(cmd, &r)
	p := pagingFlags(cmd)
	return a.define(cmd, func(ctx context.Context, args []string) error {
		page := &delaydv1.ListTasksResponse{}
		return a.showPages(ctx, p, list{
			path: queuePath(queueOrAll(args), "tasks"), query: listQuery(&r), page: page, empty: "no tasks match",
			rows: func() [][]string { return taskRows(page.Tasks) },
		})
	})
}

// listFlags adds the filters and the order of a list of tasks.
func listFlags(cmd *cobra.Command, r *delaydv1.ListTasksRequest) {
	stateFlag(cmd, &r.State, task.Scheduled, task.Running, task.Retrying, task.Succeeded, task.Cancelled, task.Dead)
	filterFlag(cmd, &r.IdPrefix, "id-prefix", "only ids that start with this `PREFIX`")
	filterFlag(cmd, &r.IdContains, "id-contains", "only ids with this `TEXT` anywhere, in any case")
	cmd.Flags().BoolVar(&r.WholeNumber, "whole-number", false, "no digit may stand next to the text of --id-contains")
	timeFlag(cmd, &r.DueFrom, "due-from", "only tasks due at or after this `TIME`")
	timeFlag(cmd, &r.DueBefore, "due-before", "only tasks due before this `TIME`")
	timeFlag(cmd, &r.FinishedFrom, "finished-from", "only tasks that finished at or after this `TIME`")
	timeFlag(cmd, &r.FinishedBefore, "finished-before", "only tasks that finished before this `TIME`")
	filterFlag(cmd, &r.LastError, "last-error", "only tasks whose last error, or group in \"task dead\", is exactly this `TEXT`")
	filterFlag(cmd, &r.ChangedBy, "changed-by", "only tasks that this bulk `OPERATION` changed")
	filterFlag(cmd, &r.OrderBy, "order-by", "`ORDER`: id, next_attempt_at for the unfinished tasks, or finished_at for the finished ones")
}

func listQuery(r *delaydv1.ListTasksRequest) url.Values {
	query := url.Values{"id_prefix": {r.IdPrefix}, "id_contains": {r.IdContains}, "last_error": {r.LastError}, "changed_by": {r.ChangedBy}, "order_by": {r.OrderBy}}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	if r.WholeNumber {
		query.Set("whole_number", "true")
	}
	if r.State != 0 {
		query.Set("state", r.State.String())
	}
	times := map[string]*timestamppb.Timestamp{"due_from": r.DueFrom, "due_before": r.DueBefore, "finished_from": r.FinishedFrom, "finished_before": r.FinishedBefore}
	for name, at := range times {
		if at != nil {
			query.Set(name, at.AsTime().Format(time.RFC3339Nano))
		}
	}
	return query
}

// taskRows starts with the headings.
func taskRows(tasks []*delaydv1.Task) [][]string {
	rows := [][]string{{"QUEUE", "ID", "STATE", "DUE", "ATTEMPTS", "LAST ERROR"}}
	for _, t := range tasks {
		rows = append(rows, []string{t.Queue, t.Id, t.GetState().String(), timeText(t.DueAt), fmt.Sprint(t.Attempts), t.LastError})
	}
	return rows
}

func (a *app) taskDead() *cobra.Command {
	return a.define(&cobra.Command{
		Use: "dead QUEUE", Short: "Group a queue's DEAD tasks by cause",
		Example: `  delayd task dead order-timeout
  delayd bulk replay order-timeout --last-error "HTTP 500 Internal Server Error | lock wait timeout"   # replay one group`,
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
