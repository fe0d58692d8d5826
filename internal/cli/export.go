package cli

import (
	"context"
	"fmt"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/delayd/delayd/internal/cli/taskfile"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

func (a *app) taskExport() *cobra.Command {
	var jsonLines bool
	var table taskfile.Table
	cmd := &cobra.Command{
		Use: "export QUEUE", Short: "Print tasks with their payloads, as CSV or JSON lines that import takes",
		Example: `  delayd task export order-timeout --state cancelled --id-prefix order-1 > cancelled.csv
  delayd task export order-timeout --format jsonl | jq .payload
  delayd task export order-timeout --finished-from 2030-01-02T00:00:00Z --finished-before 2030-01-03T00:00:00Z --include-history`,
	}
	var filters delaydv1.ListTasksRequest
	listFlags(cmd, &filters)
	choiceFlag(cmd, "format", "CSV, the default, or JSON lines", []string{"csv", "jsonl"}, func(choice string) { jsonLines = choice == "jsonl" })
	cmd.Flags().BoolVar(&table.ByteOrderMark, "bom", false, "start CSV with a byte order mark, without which Excel misreads text that is not ASCII")
	cmd.Flags().BoolVar(&table.History, "include-history", false, "add each task's history, as a JSON array")
	return a.define(cmd, func(ctx context.Context, args []string) error {
		write := func(tasks []*delaydv1.Task, first bool) error {
			if jsonLines || a.json {
				return taskfile.WriteJSONLines(a.out, tasks)
			}
			if first {
				if err := table.WriteHeader(a.out); err != nil {
					return err
				}
			}
			return table.Write(a.out, tasks)
		}
		query := listQuery(&filters)
		query.Set("include_payload", "true")
		if table.History {
			query.Set("include_history", "true")
		}
		count, err := a.eachPage(ctx, args[0], query, write)
		if err != nil {
			return fmt.Errorf("the export is incomplete, at %s: %w", tasksText(count), err)
		}
		a.note("exported %s", tasksText(count))
		return nil
	})
}

// eachPage follows a list of tasks to its end, and returns how many tasks it has passed on.
func (a *app) eachPage(ctx context.Context, queue string, query url.Values, write func(tasks []*delaydv1.Task, first bool) error) (count int64, err error) {
	query.Set("page_size", fmt.Sprint(task.MaxBatch))
	for first := true; ; first = false {
		var page delaydv1.ListTasksResponse
		get := func() error { return a.get(ctx, queuePath(queue, "tasks")+"?"+query.Encode(), &page) }
		if first {
			err = get() // a wrong address is not waited for
		} else {
			err = patiently(ctx, get)
		}
		if err == nil {
			err = write(page.Tasks, first)
		}
		if err != nil {
			return count, err
		}
		count += int64(len(page.Tasks))
		if page.NextPageToken == "" {
			return count, nil
		}
		query.Set("page_token", page.NextPageToken)
	}
}
