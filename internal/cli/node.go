package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

func (a *app) whoami() *cobra.Command {
	cmd := &cobra.Command{Use: "whoami", Short: "Show the token's name, and what it may do", Example: "  delayd whoami"}
	a.connectionFlags(cmd)
	return a.define(cmd, func(ctx context.Context, _ []string) error {
		var caller delaydv1.Caller
		if err := a.get(ctx, "/v1/caller", &caller); err != nil {
			return err
		}
		return a.show(&caller, func() {
			a.table([][]string{
				{"name", cmp.Or(caller.Name, "(authentication is off)")}, {"role", caller.Role},
				{"queue_prefixes", strings.Join(caller.QueuePrefixes, " ")}, {"bulk", strconv.FormatBool(caller.Bulk)},
			})
		})
	})
}

func (a *app) relays() *cobra.Command {
	cmd := &cobra.Command{Use: "relays", Short: "Show how far behind each outbox's relay is, and the rows that it refused", Example: "  delayd relays"}
	a.connectionFlags(cmd)
	return a.define(cmd, func(ctx context.Context, _ []string) error {
		var reply delaydv1.ListRelaysResponse
		if err := a.get(ctx, "/v1/relays", &reply); err != nil {
			return err
		}
		return a.show(&reply, func() {
			if len(reply.Relays) == 0 {
				a.note("no node relays an outbox; start one with --outbox")
			}
			for _, r := range reply.Relays {
				a.showRelay(r)
			}
		})
	})
}

func (a *app) showRelay(r *delaydv1.Relay) {
	lag, refused := "unknown", fmt.Sprintf("%d refused", r.Refused)
	if r.Lag != nil {
		lag = task.FormatDuration(r.Lag.AsDuration())
	}
	if r.Local && !r.Working {
		lag += ", and not being relayed"
	}
	switch {
	case !r.Local:
		refused = "for its refused rows, ask a node that relays it"
	case r.Error != "":
		refused = "its refused rows could not be read: " + r.Error
	case r.Capped:
		refused = "at least " + refused
	}
	a.say("%s: lag %s; %s", r.Outbox, lag, refused)
	if len(r.RefusedRows) > 0 {
		rows := [][]string{{"ROW", "OP", "QUEUE", "TASK", "ERROR"}}
		for _, row := range r.RefusedRows {
			rows = append(rows, []string{fmt.Sprint(row.Id), row.Op, row.Queue, row.TaskId, row.Error})
		}
		a.table(rows)
	}
}
