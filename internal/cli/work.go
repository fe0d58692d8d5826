package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/worker"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// ackPatience bounds one try of an ack, so that a frozen node is left while the lease still lasts.
const ackPatience = 5 * time.Second

func (a *app) work() *cobra.Command {
	cmd := &cobra.Command{
		Use: "work QUEUE -- COMMAND [ARGUMENT...]", Short: "Run a command for each task of a pull queue",
		Long: `Run a command for each task of a pull queue, with no shell.

The payload is on its standard input. The variables DELAYD_TASK_QUEUE, _ID, _KEY, _ATTEMPT,
_DUE_AT and _CONTENT_TYPE, and TRACEPARENT, have the rest. Exit status 0 is a success;
any other is a failure, with the last line of standard error as its reason.
Of the worker's own DELAYD_ variables, it gets only _SERVER, _CA_CERT and _REQUEST_TIMEOUT.

The command is killed if its lease is lost, if --task-timeout passes, or if the worker dies.
Ctrl-C, SIGTERM or SIGHUP lets the running commands finish, and hands back the tasks of those
that fail meanwhile. A second Ctrl-C or SIGTERM kills them.`,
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
	cmd.Flags().DurationVar(&w.TaskTimeout, "task-timeout", worker.DefaultTaskTimeout, "how long one command may run, before it is killed and its attempt fails")
	cmd.Flags().AddFlagSet(a.flags)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if w.Concurrency < 1 || w.Concurrency > task.MaxBatch {
			return errors.New("--concurrency: give a value from 1 to 1,000")
		}
		if w.TaskTimeout <= 0 {
			return errors.New("--task-timeout: give a duration above zero, as in 90m")
		}
		// Before any task is leased, so that a misspelt command spends no retry.
		if _, err := exec.LookPath(args[1]); err != nil {
			return err
		}
		if err := a.open(cmd); err != nil {
			return err
		}
		w.Log = slog.New(slog.NewTextHandler(a.notes, nil))
		guard, err := startGuard(w.Log)
		if err != nil {
			return err
		}
		defer guard.close()
		ctx := cmd.Context()
		if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
			var stop context.CancelFunc
			ctx, stop = signal.NotifyContext(ctx, syscall.SIGHUP)
			defer stop()
		}
		w.Lease = func(ctx context.Context, most int, wait time.Duration) ([]*delaydv1.Lease, error) {
			return a.lease(ctx, args[0], most, wait)
		}
		w.Ack = func(ctx context.Context, result *delaydv1.AckTasksRequest_Result) error {
			return a.ack(ctx, args[0], result)
		}
		w.Handle = (&runner{command: args[1:], out: a.out, notes: a.notes, guard: guard, stopping: ctx, log: w.Log}).run
		return w.Run(ctx)
	}
	return cmd
}

func (a *app) lease(ctx context.Context, queue string, most int, wait time.Duration) ([]*delaydv1.Lease, error) {
	var reply delaydv1.LeaseTasksResponse
	request := &delaydv1.LeaseTasksRequest{MaxTasks: int32(most), Wait: durationpb.New(min(wait, a.timeout/2))}
	err := a.post(ctx, queuePath(queue)+"/tasks:lease", request, &reply)
	return reply.Leases, err
}

func (a *app) ack(ctx context.Context, queue string, result *delaydv1.AckTasksRequest_Result) error {
	ctx, cancel := context.WithTimeout(ctx, ackPatience)
	defer cancel()
	var reply delaydv1.AckTasksResponse
	err := a.post(ctx, queuePath(queue)+"/tasks:ack", &delaydv1.AckTasksRequest{Results: []*delaydv1.AckTasksRequest_Result{result}}, &reply)
	for _, item := range reply.Results {
		if item.Error != nil {
			return task.Refuse(task.Reason(item.Error.Reason), "%s", item.Error.Message)
		}
	}
	return err
}
