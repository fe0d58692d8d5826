package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

const maxQueueFile = 4 << 20

func (a *app) queueApply() *cobra.Command {
	var file string
	var encoding textEncoding
	var dryRun, prune bool
	cmd := &cobra.Command{
		Use: "apply", Short: "Create or update the queues in a YAML or JSON file",
		Long: `Create or update the queues in a YAML or JSON file, and say for each whether it
was created, changed or left unchanged. The fields are those of the REST API:

  queues:
    - name: order-timeout
      http:
        url: http://stock:9000/timeout
        headers:
          X-Api-Key: "${STOCK_API_KEY}"
      signing_secrets: ["${WEBHOOK_SECRET}"]
      retry: {max_attempts: 20, max_backoff: 1m}
      schedules:
        - {name: sweep, cron: "30 2 * * *", payload: {job: sweep}}

The file gives a queue's settings in full: one that is left out returns to its
default. The exception is signing_secrets, which are kept unless the file has
"signing_secrets: []". Other queues, and every pause, stay as they are. So do
the schedules that the file leaves out, unless you give --prune.

${NAME} in a value is that environment variable, which must be set; $${ is a
plain ${. A masked value, as "queue get" shows it, keeps what the server has.
Keys at the top that start with x- are ignored, and can hold YAML anchors.

A file with an unknown field or a malformed value changes nothing. If the server
refuses a queue, the others are still applied and the command fails.`,
		Example: "  delayd queue apply -f queues.yaml\n  delayd queue apply -f queues.yaml --dry-run",
	}
	cmd.Flags().StringVarP(&file, "file", "f", "", "the `FILE` to read, or - for the standard input")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "have the server check the file, and print what would change")
	cmd.Flags().BoolVar(&prune, "prune", false, "delete the schedules of the file's queues that the file leaves out")
	encoding.addFlag(cmd)
	return a.define(cmd, func(ctx context.Context, _ []string) error {
		if file == "" {
			return errors.New("--file is missing, as in: delayd queue apply -f queues.yaml")
		}
		data, err := a.readFile(file, maxQueueFile)
		if err != nil {
			return err
		}
		text, err := encoding.decode(bytes.NewReader(data))
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		entries, err := parseQueueFile(text)
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		return each(a, entries, "queues", func(e queueEntry) error {
			if dryRun {
				e.queue.DryRun = &dryRun
			}
			err := a.apply(ctx, e)
			if err == nil {
				err = a.applySchedules(ctx, e, dryRun)
			}
			if err == nil {
				err = a.pruneSchedules(ctx, e, prune, dryRun)
			}
			if err != nil {
				return fmt.Errorf("%s: line %d: queue %s: %w", file, e.line, e.queue.Name, err)
			}
			return nil
		})
	})
}

func (a *app) apply(ctx context.Context, e queueEntry) error {
	return a.changeQueue(ctx, e.queue.Name, func(old *delaydv1.Queue) (*delaydv1.Queue, error) {
		if !e.namesSecrets {
			e.queue.SigningSecrets = old.GetSigningSecrets()
		}
		if e.queue.Paused && !old.GetPaused() {
			a.note("a file does not pause a queue; for that: delayd queue pause %s", e.queue.Name)
		}
		return e.queue, nil
	})
}

// each goes on past an item that is refused for its own sake, and fails in the
// end. It stops at a failure that the rest would share.
func each[T any](a *app, items []T, noun string, do func(T) error) error {
	failed := 0
	for i, item := range items {
		err := do(item)
		if len(items) == 1 {
			return err
		}
		switch task.ReasonOf(err) {
		case task.InvalidArgument, task.LimitExceeded, task.TaskNotFound, task.WrongState, task.PayloadConflict, task.TaskExists, task.PermissionDenied, task.QueueChanged:
			failed++
			a.note("%v", err)
		default:
			if err != nil {
				return fmt.Errorf("stopped after %d of %d %s: %w", i, len(items), noun, err)
			}
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d %s failed", failed, len(items), noun)
	}
	return nil
}
