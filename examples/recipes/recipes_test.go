package recipes

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/inbox"
	"github.com/delayd/delayd/internal/cli"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

func TestOnePaymentStopsAllOfAnOrdersTimers(t *testing.T) {
	f := open(t)
	f.handle(ReminderQueue, f.Remind)
	f.handle(TimeoutQueue, f.TimeOut)

	f.do(f.Place, "unpaid")
	f.after(30*time.Minute, "please pay unpaid", "please pay unpaid", "closed unpaid")

	f.do(f.Place, "paid")
	f.after(15*time.Minute, "please pay paid")
	f.do(f.Pay, "paid")
	f.after(time.Hour)
	assert.Zero(t, f.task(ReminderQueue, "paid.last").Attempts+f.task(TimeoutQueue, "paid").Attempts)

	f.do(f.Place, "raced")
	f.doUnheard(f.Pay, "raced")
	f.after(time.Hour)
	assert.Equal(t, delaydv1.Task_SUCCEEDED, f.task(TimeoutQueue, "raced").State)
}

func TestARefundResumesWithTheTimeThatWasLeft(t *testing.T) {
	for name, do := range map[string]func(*fixture, step, string){"heard": (*fixture).do, "the cancel loses": (*fixture).doUnheard} {
		t.Run(name, func(t *testing.T) {
			f := open(t)
			f.handle(RefundQueue, f.PayRefund)
			f.do(f.AskRefund, "r1")
			f.after(2 * day)
			do(f, f.Dispute, "r1")
			f.after(30 * day) // beyond the queue's retention
			f.do(f.Dispute, "r1")
			f.do(f.EndDispute, "r1")
			f.after(day)
			f.do(f.EndDispute, "r1")

			t.Log("after a second dispute of one day, four days are left, even if the old timer fires")
			do(f, f.Dispute, "r1")
			f.after(day)
			do(f, f.EndDispute, "r1")
			f.after(4*day - time.Hour)
			f.after(time.Hour, "refunded r1")
			f.do(f.Dispute, "r1")
			f.do(f.EndDispute, "r1")
			f.after(30 * day)
		})
	}
}

func TestACartsReminderIsPushedBackAndNeverFollowsCheckout(t *testing.T) {
	for name, do := range map[string]func(*fixture, step, string){"heard": (*fixture).do, "the timer wins": (*fixture).doUnheard} {
		t.Run(name, func(t *testing.T) {
			f := open(t)
			f.handle(CartQueue, f.RemindOfCart)
			f.exec(`INSERT INTO carts (id, state) VALUES ('c1', 'open')`)
			f.do(f.TouchCart, "c1")
			for range 3 {
				f.after(50 * time.Minute)
				do(f, f.TouchCart, "c1")
			}
			f.after(time.Hour, "still want c1?")
			f.after(day)

			f.do(f.TouchCart, "c1")
			f.after(time.Hour, "still want c1?")

			f.do(f.TouchCart, "c1")
			f.after(50 * time.Minute)
			do(f, f.CheckOut, "c1")
			f.do(f.TouchCart, "c1") // from another tab
			f.after(day)
		})
	}
}

func TestNoMessageIsSentAtNight(t *testing.T) {
	f := open(t)
	zone, err := time.LoadLocation("Asia/Shanghai")
	require.NoError(t, err)
	year, month, today := f.Now().In(zone).Date()
	at := func(hour, minute int) time.Time { return time.Date(year, month, today+1, hour, minute, 0, 0, zone) }
	f.handle(NoticeQueue, func(ctx context.Context, tx *sql.Tx, m inbox.Message) error {
		if m.TaskID == "retried" && f.Now().Before(at(22, 0)) {
			return errors.New("the gateway is down")
		}
		return f.Notify(ctx, tx, m)
	})
	for id, due := range map[string]time.Time{"dawn": at(5, 0), "noon": at(12, 0), "retried": at(21, 59)} {
		_, err := f.node.Client().ScheduleAt(t.Context(), NoticeQueue, id, due, fmt.Appendf(nil, `{"text": %q, "zone": "Asia/Shanghai"}`, id))
		require.NoError(t, err)
	}
	f.after(at(7, 55).Sub(f.Now()))
	f.after(10*time.Minute, "dawn")
	f.after(at(24+7, 55).Sub(f.Now()), "noon")
	f.after(10*time.Minute, "retried")
}

// check returns what `delayd task check` prints for the unpaid orders.
func (f *fixture) check() string {
	var file, printed strings.Builder
	unpaid, err := unpaidAfter(f.t.Context(), f.db, "")
	require.NoError(f.t, err)
	file.WriteString("id,due_at_ms\n")
	for _, order := range unpaid {
		fmt.Fprintf(&file, "%s,%d\n", order.Id, order.DueAt.AsTime().UnixMilli())
	}
	delayd := &cobra.Command{SilenceUsage: true}
	delayd.AddCommand(cli.Commands(func(*pflag.FlagSet) error { return nil })...)
	delayd.SetArgs([]string{"task", "check", TimeoutQueue, "-", "--server", f.node.URL()})
	delayd.SetIn(strings.NewReader(file.String()))
	delayd.SetOut(&printed)
	delayd.SetErr(io.Discard)
	err = delayd.ExecuteContext(f.t.Context())
	require.Equal(f.t, printed.Len() > 0, err != nil, err)
	return printed.String()
}

func TestTheMorningsReconciliationMendsLostTimeouts(t *testing.T) {
	f := open(t)
	client := f.node.Client()
	f.handle(TimeoutQueue, f.TimeOut)
	f.handle(ReminderQueue, func(context.Context, *sql.Tx, inbox.Message) error { return nil })
	f.serve(ReconcileQueue, f.inbox.VerifyOnly(func(ctx context.Context, _ inbox.Message) error {
		return Reconcile(ctx, f.db, delaydv1.NewTaskServiceClient(client.Conn()))
	}))
	six := f.Now().UTC().Truncate(day).Add(2*day + 6*time.Hour)
	f.after(six.Add(-time.Hour).Sub(f.Now()))
	_, err := client.PutSchedule(t.Context(), &delaydv1.Schedule{Queue: ReconcileQueue, Name: "morning", Cron: "0 6 * * *"})
	require.NoError(t, err)

	f.doUnheard(f.Place, "lost")
	f.after(50 * time.Minute)
	for _, order := range []string{"cancelled", "moved", "sound"} {
		f.do(f.Place, order)
		f.after(time.Minute)
	}
	_, err = client.Cancel(t.Context(), TimeoutQueue, "cancelled")
	require.NoError(t, err)
	_, err = client.Postpone(t.Context(), TimeoutQueue, "moved", day)
	require.NoError(t, err)
	key := f.task(TimeoutQueue, "sound").Key
	f.after(time.Minute)
	assert.Regexp(t, `^cancelled finished .*\nlost missing\nmoved moved .*\n$`, f.check())

	f.after(10*time.Minute, "closed lost")
	assert.Empty(t, f.check())
	assert.Equal(t, key, f.task(TimeoutQueue, "sound").Key)
	f.after(day, "closed cancelled", "closed moved", "closed sound")
}
