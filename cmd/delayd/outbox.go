package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/delayd/delayd/internal/relay"
	"github.com/delayd/delayd/internal/task"
)

func outboxStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "status", Short: "Count the rows that wait, and show the refused ones with their errors",
		Example: "  delayd outbox status --outbox mysql://relay:password@db:3306/shop",
	}
	limit := cmd.Flags().Uint16("rows", 20, "show the first `N` refused rows")
	asJSON := cmd.Flags().Bool("json", false, "print a line of JSON for each outbox")
	return onEachOutbox(cmd, func(outbox *relay.Outbox, queue string) error {
		status, err := outbox.Status(cmd.Context(), queue, int(*limit))
		switch {
		case err != nil:
			return err
		case *asJSON:
			return json.NewEncoder(cmd.OutOrStdout()).Encode(status)
		}
		return printStatus(cmd.OutOrStdout(), status)
	})
}

func outboxRetryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "retry", Short: "Have the relay try the refused rows again, once their cause is mended",
		Example: "  delayd outbox retry --outbox mysql://relay:password@db:3306/shop --queue order-timeout",
	}
	return onEachOutbox(cmd, func(outbox *relay.Outbox, queue string) error {
		count, err := outbox.Retry(cmd.Context(), queue)
		if err == nil {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s: %d to be tried again\n", outbox.Name(), count)
		}
		return err
	})
}

// onEachOutbox completes a command that works on the applications' databases, with no node.
func onEachOutbox(cmd *cobra.Command, do func(outbox *relay.Outbox, queue string) error) *cobra.Command {
	urls := cmd.Flags().StringArray("outbox", nil, "the `URL` of an application's database, as for serve; repeatable [DELAYD_OUTBOX]")
	queue := cmd.Flags().String("queue", "", "only the rows for this `QUEUE`")
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) (failures error) {
		if err := errors.Join(flagsFromEnv(cmd.Flags()), refuseEmpty(cmd.Flags())); err != nil {
			return err
		}
		if len(*urls) == 0 {
			return errors.New("--outbox is missing; give the URL that delayd serve has, or set DELAYD_OUTBOX")
		}
		for _, url := range *urls {
			outbox, err := relay.Open(url)
			if err != nil {
				return errors.Join(failures, fmt.Errorf("--outbox: %w", err))
			}
			if err := errors.Join(do(outbox, *queue), outbox.Close()); err != nil {
				failures = errors.Join(failures, fmt.Errorf("%s: %w", outbox.Name(), err))
			}
		}
		return failures
	}
	return cmd
}

func printStatus(out io.Writer, status relay.Status) error {
	var waiting, refused int64
	for _, q := range status.Queues {
		waiting, refused = waiting+q.Waiting, refused+q.Refused
	}
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "%s: %d waiting, %d refused\n", status.Outbox, waiting, refused)
	if len(status.Queues) > 0 {
		fmt.Fprintln(w, "\nQUEUE\tWAITING\tOLDEST\tREFUSED")
	}
	for _, q := range status.Queues {
		oldest := "-"
		if q.Waiting > 0 {
			oldest = task.FormatDuration((time.Duration(q.OldestMS) * time.Millisecond).Round(time.Second))
		}
		fmt.Fprintf(w, "%s\t%d\t%s\t%d\n", cell(q.Queue), q.Waiting, oldest, q.Refused)
	}
	if len(status.Refused) > 0 {
		fmt.Fprintln(w, "\nROW\tOP\tQUEUE\tTASK\tERROR")
	}
	for _, r := range status.Refused {
		fmt.Fprintf(w, "%d\t%s\t%s\t%s\t%s\n", r.ID, cell(r.Op), cell(r.Queue), cell(r.TaskID), cell(r.Error))
	}
	if more := refused - int64(len(status.Refused)); more > 0 {
		fmt.Fprintf(w, "and %d more; --rows shows them\n", more)
	}
	return w.Flush()
}

// cell quotes an application's text if it would not show as it is, or could drive the terminal.
func cell(text string) string {
	hidden := func(r rune) bool { return !strconv.IsGraphic(r) || r == utf8.RuneError }
	if text == "" || text != strings.TrimSpace(text) || strings.ContainsFunc(text, hidden) {
		return strconv.QuoteToGraphic(text)
	}
	return text
}
