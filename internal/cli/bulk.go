package cli

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/delayd/delayd/internal/queue/operation"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

const bulkHelp = `.

It shows how many tasks meet the filter, with a sample, and asks before it starts.
The operation runs on the server, so Ctrl-C only stops watching it. To pick it up
again, use "delayd bulk status --wait", or repeat the command with the same
--operation-id: no task is changed twice. "delayd bulk stop" stops it early, and
repeating the command then asks whether to resume it.`

// bulk is a command that starts an operation.
type bulk struct {
	*app
	verb, route              string
	filter                   delaydv1.TaskFilter
	by                       *durationpb.Duration // only for postpone
	id                       string
	maxMatched               *int64
	all, dryRun, yes, noWait bool
}

func (a *app) bulkReplay() *cobra.Command {
	b := &bulk{app: a, verb: "replay", route: "bulkReplay"}
	return b.command(operation.BulkReplay, "Replay DEAD tasks", `  delayd bulk replay order-timeout --all
  delayd bulk replay order-timeout --last-error "HTTP 500 Internal Server Error" --dry-run`)
}

func (a *app) bulkCancel() *cobra.Command {
	b := &bulk{app: a, verb: "cancel", route: "bulkCancel"}
	return b.command(operation.BulkCancel, "Cancel unfinished and DEAD tasks", "  delayd bulk cancel order-timeout --id-prefix test-")
}

func (a *app) bulkRun() *cobra.Command {
	b := &bulk{app: a, verb: "run", route: "bulkRun"}
	return b.command(operation.BulkRun, "Make waiting tasks due now", "  delayd bulk run order-timeout --state retrying")
}

func (a *app) bulkPostpone() *cobra.Command {
	b := &bulk{app: a, verb: "postpone", route: "bulkPostpone"}
	cmd := b.command(operation.BulkPostpone, "Move waiting tasks later by a duration",
		"  delayd bulk postpone order-timeout --all --by 2h --operation-id payments-outage-1")
	durationFlag(cmd, &b.by, "by", "the `DURATION` to add to each task's time (required)")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		switch {
		case b.by == nil:
			return errors.New("--by is missing, as in --by 2h")
		case b.id == "" && !b.dryRun:
			return errors.New("--operation-id is missing; it keeps a repeated command from moving tasks twice, so choose one, as in --operation-id payments-outage-1")
		}
		return nil
	}
	return cmd
}

func (b *bulk) command(action operation.Action, short, example string) *cobra.Command {
	cmd := &cobra.Command{Use: b.verb + " QUEUE", Short: short, Long: short + bulkHelp, Example: example}
	stateFlag(cmd, &b.filter.State, action.States()...)
	filterFlag(cmd, &b.filter.IdPrefix, "id-prefix", "only ids that start with this `PREFIX`")
	timeFlag(cmd, &b.filter.DueFrom, "due-from", "only tasks due at or after this `TIME`")
	timeFlag(cmd, &b.filter.DueBefore, "due-before", "only tasks due before this `TIME`")
	filterFlag(cmd, &b.filter.LastError, "last-error", "only tasks whose last error, or group in \"task dead\", is exactly this `TEXT`")
	cmd.Flags().BoolVar(&b.all, "all", false, "no filter: every task of the queue that this applies to")
	cmd.Flags().Func("max-matched", "change at most `N` tasks (default the count shown; with --yes, any number)", func(text string) error {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return errors.New("give a whole number, as in 50000")
		}
		b.maxMatched = &n
		return nil
	})
	b.startFlags(cmd)
	return b.define(cmd, func(ctx context.Context, args []string) error { return b.run(ctx, args[0]) })
}

func (b *bulk) startFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&b.dryRun, "dry-run", false, "show the count and a sample, and change nothing")
	flags.BoolVarP(&b.yes, "yes", "y", false, "do not ask")
	flags.BoolVar(&b.noWait, "no-wait", false, "return once the operation has started")
	flags.StringVar(&b.id, "operation-id", "", "a `NAME` for the operation, under which it runs only once")
}

func (b *bulk) run(ctx context.Context, queue string) error {
	if filtered := proto.Size(&b.filter) > 0; filtered == b.all {
		return errors.New("give either --all or a filter: --state, --id-prefix, --due-from, --due-before, --last-error")
	}
	earlier, err := b.earlier(ctx, queue)
	if err != nil {
		return err
	}
	repeated := earlier != nil
	if earlier.GetUndoneBy() != "" {
		return fmt.Errorf("operation %s was undone by %s; to do it again, give a new --operation-id", b.id, earlier.GetUndoneBy())
	}
	if earlier.GetStopped() {
		if b.maxMatched == nil && atLimit(earlier) {
			return fmt.Errorf("operation %s stopped at its limit of %s; to resume it, give a higher --max-matched", b.id, tasksText(earlier.GetMaxMatched()))
		}
		b.maxMatched = cmp.Or(b.maxMatched, earlier.MaxMatched)
		b.note("operation %s was stopped after %d of %s; this resumes it", b.id, earlier.Changed, tasksText(earlier.Matched))
	} else if repeated && b.dryRun {
		b.note("operation %s exists, so without --dry-run this would start nothing", b.id)
	}
	if !repeated || b.dryRun {
		preview, err := b.send(ctx, queue, true)
		if err != nil {
			return err
		}
		if b.dryRun || preview.Matched == 0 {
			return b.show(preview, func() { b.showPreview(b.printer, preview) })
		}
		if !b.yes {
			b.showPreview(printer{out: b.notes}, preview)
			b.maxMatched = cmp.Or(b.maxMatched, &preview.Matched)
		}
	}
	if !repeated || earlier.Stopped {
		if err := b.confirm(ctx); err != nil {
			return err
		}
	}
	if b.id == "" {
		b.id = b.verb + "-" + strings.ToLower(rand.Text()[:10])
	}
	op, err := b.send(ctx, queue, false)
	if task.ReasonOf(err) == task.TooManyMatched {
		return fmt.Errorf("%w; the flag is --max-matched", err)
	}
	if err != nil {
		if reason := task.ReasonOf(err); reason == "" || isPassing(reason) {
			return fmt.Errorf("%w; it may have started, so repeat the command with --operation-id %s", err, b.id)
		}
		return err
	}
	if repeated {
		b.note("operation %s was started at %s; nothing is done twice", op.Id, b.timeAndDistance(op.CreatedAt))
	} else {
		b.note("started operation %s", op.Id)
	}
	if b.noWait {
		return b.showOperation(op)
	}
	return b.follow(ctx, op)
}

// earlier returns the named operation, or nil if there is none yet.
func (b *bulk) earlier(ctx context.Context, queue string) (*delaydv1.Operation, error) {
	if b.id == "" {
		return nil, nil
	}
	if err := task.CheckID("--operation-id", b.id); err != nil {
		return nil, err
	}
	op := &delaydv1.Operation{}
	err := b.get(ctx, queuePath(queue, "operations", b.id), op)
	if task.ReasonOf(err) == task.OperationNotFound {
		return nil, nil
	}
	return op, err
}

func (b *bulk) send(ctx context.Context, queue string, dryRun bool) (*delaydv1.Operation, error) {
	var request proto.Message = &delaydv1.BulkRequest{Queue: queue, Filter: &b.filter, DryRun: dryRun, OperationId: b.id, MaxMatched: b.maxMatched}
	if b.by != nil {
		request = &delaydv1.BulkPostponeRequest{Queue: queue, Filter: &b.filter, DryRun: dryRun, OperationId: b.id, By: b.by, MaxMatched: b.maxMatched}
	}
	op := &delaydv1.Operation{}
	return op, b.post(ctx, queuePath(queue, "tasks")+":"+b.route, request, op)
}

func (b *bulk) showPreview(p printer, preview *delaydv1.Operation) {
	if preview.Matched == 0 {
		p.say("no tasks match; nothing to %s", b.verb)
		return
	}
	changing := preview.Matched - preview.PassedOver
	if changing > 0 {
		p.table(taskRows(preview.Sample))
	}
	if more := changing - int64(len(preview.Sample)); more > 0 {
		p.say("and %d more", more)
	}
	if preview.Undoes != nil {
		showUndoForecast(p, preview)
		return
	}
	p.say("this would %s %s in %s%s", b.verb, tasksText(preview.Matched), preview.Queue, byText(preview))
	if dead := preview.Forecast.GetDead(); dead > 0 && b.filter.State == 0 {
		p.say("that includes %d DEAD; to keep those, give a --state", dead)
	}
}

func (b *bulk) confirm(ctx context.Context) error {
	if b.yes {
		return nil
	}
	if !isTerminal(b.in) {
		return errors.New("nothing was changed, as there is no terminal to ask on; add --yes to go ahead")
	}
	return b.ask(ctx)
}

// ask returns an error unless the answer is yes.
func (a *app) ask(ctx context.Context) error {
	fmt.Fprint(a.notes, "Go ahead? [y/N] ")
	answers := make(chan string, 1)
	go func() { // apart, so that Ctrl-C ends the wait
		answer, _ := bufio.NewReader(a.in).ReadString('\n') // no answer is a no
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		if slices.Contains([]string{"y", "yes"}, answer) {
			return nil
		}
	case <-ctx.Done():
		a.note("")
	}
	return errors.New("nothing was changed")
}
