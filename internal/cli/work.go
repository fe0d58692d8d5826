package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/task/worker"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

func (a *app) work() *cobra.Command {
	cmd := &cobra.Command{
		Use: "work QUEUE -- COMMAND [ARGUMENT...]", Short: "Run a command for each task of a pull queue",
		Long: `Run a command for each task of a pull queue, with no shell.

The payload is on its standard input. The variables DELAYD_TASK_QUEUE, _ID, _KEY, _ATTEMPT,
_DUE_AT and _CONTENT_TYPE, and TRACEPARENT, have the rest. Exit status 0 is a success;
any other is a failure, with the last line of standard error as its reason.
The lease is extended while the command runs, and the command is killed if it is lost.
Ctrl-C or SIGTERM lets the running commands finish; a second one leaves them behind.`,
		Example: "  delayd work order-timeout --concurrency 4 -- ./close-order.sh",
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 1 || len(args) < 2 {
				return fmt.Errorf("give the queue, then -- and the command; usage: %s", cmd.UseLine())
			}
			return task.CheckQueueName("queue", args[0])
		},
	}
	w := &worker.Worker{Passing: func(err error) bool {
		return isPassing(task.ReasonOf(err)) || task.ReasonOf(err) == task.NotDispatching
	}}
	cmd.Flags().IntVar(&w.Concurrency, "concurrency", 1, "run `N` commands at once")
	cmd.Flags().DurationVar(&w.StopTimeout, "stop-timeout", 30*time.Second, "how long commands may go on after SIGTERM, before they are killed and their tasks handed back")
	cmd.Flags().AddFlagSet(a.flags)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if w.Concurrency < 1 || w.Concurrency > task.MaxBatch {
			return errors.New("--concurrency: give a value from 1 to 1,000")
		}
		// Before any task is leased, so that a misspelt command spends no retry.
		if _, err := exec.LookPath(args[1]); err != nil {
			return err
		}
		if err := a.open(cmd); err != nil {
			return err
		}
		w.Log = slog.New(slog.NewTextHandler(a.notes, nil))
		w.Lease = func(ctx context.Context, most int, wait time.Duration) ([]*delaydv1.Lease, error) {
			var reply delaydv1.LeaseTasksResponse
			request := &delaydv1.LeaseTasksRequest{MaxTasks: int32(most), Wait: durationpb.New(min(wait, a.timeout/2))}
			err := a.post(ctx, queuePath(args[0])+"/tasks:lease", request, &reply)
			return reply.Leases, err
		}
		w.Ack = func(ctx context.Context, result *delaydv1.AckTasksRequest_Result) error {
			return a.ack(ctx, args[0], result)
		}
		w.Handle = func(ctx context.Context, t *delaydv1.Task) error { return a.runFor(ctx, t, args[1:]) }
		return w.Run(cmd.Context())
	}
	return cmd
}

func (a *app) ack(ctx context.Context, queue string, result *delaydv1.AckTasksRequest_Result) error {
	var reply delaydv1.AckTasksResponse
	err := a.post(ctx, queuePath(queue)+"/tasks:ack", &delaydv1.AckTasksRequest{Results: []*delaydv1.AckTasksRequest_Result{result}}, &reply)
	for _, item := range reply.Results {
		if item.Error != nil {
			return task.Refuse(task.Reason(item.Error.Reason), "%s", item.Error.Message)
		}
	}
	return err
}

func (a *app) runFor(ctx context.Context, t *delaydv1.Task, command []string) error {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env = append(os.Environ(),
		"DELAYD_TASK_QUEUE="+t.Queue, "DELAYD_TASK_ID="+t.Id, "DELAYD_TASK_KEY="+t.Key, fmt.Sprint("DELAYD_TASK_ATTEMPT=", t.Attempts),
		"DELAYD_TASK_DUE_AT="+task.MillisOf(t.DueAt.AsTime()).String(), "DELAYD_TASK_CONTENT_TYPE="+t.ContentType, "TRACEPARENT="+t.GetTraceparent())
	var complaint tail
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(t.Payload), a.out, io.MultiWriter(a.notes, &complaint)
	cmd.WaitDelay = time.Second // for a child that it leaves behind with its pipes
	setApart(cmd)
	err := cmd.Run()
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	lines := strings.Split(strings.TrimSpace(string(complaint)), "\n")
	return errors.New(strings.TrimSuffix(err.Error()+": "+lines[len(lines)-1], ": "))
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(len(*t)-1024, 0):]
	return len(p), nil
}
