package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/delayd/delayd/internal/cli/taskfile"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

type expectedTask = delaydv1.CheckTasksRequest_Expected

// checker is one run of task check.
type checker struct {
	*rowFile
	queue     string
	options   taskfile.Options
	tolerance *durationpb.Duration
	asOf      *timestamppb.Timestamp
	extra     bool

	listed                      *idSet // the file's ids, with --extra
	passedOver, timed, timeless int    // rows
	counts                      map[delaydv1.Finding_Kind]int
}

func (a *app) taskCheck() *cobra.Command {
	c := &checker{counts: map[delaydv1.Finding_Kind]int{}}
	var encoding textEncoding
	cmd := &cobra.Command{
		Use: "check QUEUE FILE", Short: "Compare a file of the timers that you expect with a queue, and change nothing",
		Long: `Compare your own list of open orders with a queue, and change nothing. The file, or
the standard input for -, is one that "task import" takes, or has one id a line.
It prints each id whose task is:

  missing   not in the queue
  finished  SUCCEEDED, CANCELLED or DEAD
  moved     due at another time than the file's, if it has times
  extra     unfinished, and not in the file (only with --extra)

The exit status is 1 if there is any. A task that has changed since the check
began is not reported.`,
		Example: `  delayd task check order-timeout unpaid.csv --time-zone Asia/Shanghai
  delayd task check order-timeout unpaid.csv --extra --as-of 2030-01-02T06:00:00+08:00`,
	}
	cmd.Flags().BoolVar(&c.extra, "extra", false, "also print each unfinished task that the file lacks")
	durationFlag(cmd, &c.tolerance, "tolerance", "the `DURATION` by which a task's time may differ from the file's (default 1m)")
	timeFlag(cmd, &c.asOf, "as-of", "the `TIME` at which the file was made, if not just now; tasks that have changed since are not reported")
	fileTimeFlags(cmd, &c.options)
	encoding.addFlag(cmd)
	return a.define(cmd, func(ctx context.Context, args []string) error {
		// The time comes first: the query that feeds a pipe may run for long before its first row.
		var began delaydv1.CheckTasksResponse
		c.queue = args[0]
		if err := a.post(ctx, c.path(), c.request(nil), &began); err != nil {
			return err
		}
		c.asOf = began.AsOf
		return a.withRows(ctx, c.queue, args[1], encoding, func(f *rowFile) error {
			c.rowFile, f.countsAside = f, true
			return c.run(ctx)
		})
	})
}

func (c *checker) path() string { return queuePath(c.queue, "tasks") + ":check" }

func (c *checker) request(tasks []*expectedTask) *delaydv1.CheckTasksRequest {
	return &delaydv1.CheckTasksRequest{Queue: c.queue, Tasks: tasks, Tolerance: c.tolerance, AsOf: c.asOf}
}

func (c *checker) run(ctx context.Context) (err error) {
	if c.extra {
		if c.listed, err = newIDSet(ctx); err != nil {
			return err
		}
		defer c.listed.db.Close()
	}
	c.noteUnread()
	err = rowSender[*expectedTask]{c.expected, c.sendRows}.run(ctx, c.rowFile)
	if c.passedOver > 0 {
		c.note("passed over the rows whose state says that they have finished: %d", c.passedOver)
	}
	if c.timed > 0 && c.timeless > 0 {
		c.note("rows that have no time, so that a move would not show: %d", c.timeless)
	}
	summary := fmt.Sprintf("%d checked: %d missing, %d finished, %d moved", c.rows-c.failed-c.passedOver,
		c.counts[delaydv1.Finding_MISSING], c.counts[delaydv1.Finding_FINISHED], c.counts[delaydv1.Finding_MOVED])
	switch {
	case !c.extra || err != nil:
	case c.failed > 0: // the timer of an order whose row is bad would pass for one that can be cancelled
		c.note("extra tasks are not looked for until every row can be read")
	default:
		err = c.findExtra(ctx)
		summary += fmt.Sprintf(", %d extra", c.counts[delaydv1.Finding_EXTRA])
	}
	if err = c.conclude(err, "%s", summary); err == nil && len(c.counts) > 0 {
		return errors.New("the queue and the file differ")
	}
	return err
}

func (c *checker) expected(row *taskfile.Row) (_ *expectedTask, id string, size int, err error) {
	if id, err = row.ID(c.queue); err != nil {
		return nil, "", 0, err
	}
	if row.IsFinished() {
		c.passedOver++
		return nil, "", 0, errPassedOver
	}
	if !row.HasTime() {
		c.timeless++
		return &expectedTask{Id: id}, id, len(id), nil
	}
	now := task.MillisOf(c.asOf.AsTime())
	due, err := row.Due(c.options)
	if err = cmp.Or(err, due.Check(now)); err != nil {
		return nil, "", 0, err
	}
	c.timed++
	return &expectedTask{Id: id, DueAt: timestamppb.New(due.From(now).Time())}, id, len(id), nil
}

func (c *checker) sendRows(ctx context.Context, tasks []*expectedTask) (tally, error) {
	if c.extra {
		if err := c.listed.add(ctx, idsOf(tasks)); err != nil {
			return nil, err
		}
	}
	reply := &delaydv1.CheckTasksResponse{}
	err := c.post(ctx, c.path(), c.request(tasks), reply)
	return func() ([]*delaydv1.ItemError, error) { return nil, c.report(reply) }, err
}

// findExtra reads only the unfinished tasks. The server then judges those that the file lacks, as it knows which have changed.
func (c *checker) findExtra(ctx context.Context) error {
	if err := c.listed.sort(ctx); err != nil {
		return err
	}
	_, err := c.eachPage(ctx, c.queue, url.Values{"order_by": {"next_attempt_at"}}, func(page []*delaydv1.Task, _ bool) error {
		lacking, err := c.listed.lacking(ctx, idsOf(page))
		if len(lacking) == 0 {
			return err
		}
		unwanted := make([]*expectedTask, len(lacking))
		for i, id := range lacking {
			unwanted[i] = &expectedTask{Id: id, Unwanted: true}
		}
		var reply delaydv1.CheckTasksResponse
		if err := patiently(ctx, func() error { return c.post(ctx, c.path(), c.request(unwanted), &reply) }); err != nil {
			return err
		}
		return c.report(&reply)
	})
	return err
}

func idsOf[T interface{ GetId() string }](items []T) []string {
	ids := make([]string, len(items))
	for i, item := range items {
		ids[i] = item.GetId()
	}
	return ids
}

func (c *checker) report(reply *delaydv1.CheckTasksResponse) error {
	if len(reply.Findings) == 0 {
		return nil
	}
	for _, f := range reply.Findings {
		c.counts[f.Kind]++
	}
	c.erase()
	return c.show(reply, func() {
		for _, f := range reply.Findings {
			c.say("%s %s%s", f.Id, strings.ToLower(f.Kind.String()), findingDetail(f))
		}
	})
}

func findingDetail(f *delaydv1.Finding) string {
	switch t := f.Task; {
	case t == nil:
		return ""
	case f.Kind == delaydv1.Finding_FINISHED:
		return fmt.Sprintf(" (%s at %s)", t.GetState().String(), timeText(t.FinishedAt))
	case f.Kind == delaydv1.Finding_MOVED:
		return fmt.Sprintf(" (due at %s; the file has %s)", timeText(t.DueAt), timeText(f.ExpectedDueAt))
	default:
		return fmt.Sprintf(" (%s, due at %s)", t.GetState().String(), timeText(t.DueAt))
	}
}
