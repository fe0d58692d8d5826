package cli

import (
	"context"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/delayd/delayd/internal/cli/taskfile"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// importer is one run of task import.
type importer struct {
	*rowFile
	queue, name          string
	options              taskfile.Options
	encoding             textEncoding
	ifExists             delaydv1.ScheduleTaskRequest_IfExists
	dryRun, withFinished bool

	firstRows map[[16]byte]firstRow // by a hash of the id, which is smaller

	sound, overdue, passedOver                        int // rows
	scheduled, replaced, unchanged, unchangedAndEnded int // replies
}

func (a *app) taskImport() *cobra.Command {
	m := &importer{ifExists: delaydv1.ScheduleTaskRequest_KEEP, firstRows: map[[16]byte]firstRow{}}
	cmd := &cobra.Command{
		Use: "import QUEUE FILE", Short: "Schedule the tasks in a file, or in the standard input for -",
		Long: `Schedule the tasks in a file: what "task export" wrote, JSON lines, or a table from
the mysql client or a spreadsheet. Its header names the columns:

  id
  due_at, due_at_ms, delay or delay_ms
  payload or payload_base64, and content_type, all optional

A bad row is reported with its line, and blocks no other. Running the command
again is safe: a row that has been applied changes nothing a second time.`,
		Example: `  delayd task import order-timeout unpaid.csv --time-zone Asia/Shanghai --dry-run
  delayd task import order-timeout cancelled.csv --include-finished --if-exists replace`,
	}
	flags := cmd.Flags()
	ifExistsFlag(cmd, &m.ifExists)
	flags.BoolVar(&m.dryRun, "dry-run", false, "check and count the rows, and change nothing")
	fileTimeFlags(cmd, &m.options)
	m.encoding.addFlag(cmd)
	flags.BoolVar(&m.withFinished, "include-finished", false, "also schedule the rows whose state is SUCCEEDED, CANCELLED or DEAD")
	choiceFlag(cmd, "backslashes", "in a payload between tabs, a backslash is the mysql client's escape, or text", []string{taskfile.Escapes, taskfile.Text},
		func(choice string) { m.options.Backslashes = choice })
	flags.Func("request-id", "make this a new import under an `ID`, whose rows apply even if they did before", func(text string) error {
		m.name = text
		return task.CheckID("request_id", text)
	})
	return a.define(cmd, func(ctx context.Context, args []string) error {
		return a.withRows(ctx, args[0], args[1], m.encoding, func(f *rowFile) error {
			m.rowFile, m.queue = f, args[0]
			return m.run(ctx)
		})
	})
}

func (m *importer) run(ctx context.Context) error {
	if err := m.CheckTimes(); err != nil {
		return err
	}
	m.noteUnread()
	err := rowSender[*delaydv1.ScheduleTaskRequest]{m.request, m.send}.run(ctx, m.rowFile)

	if m.passedOver > 0 {
		m.note("passed over %s that had finished; --include-finished schedules those too", tasksText(int64(m.passedOver)))
	}
	if err == nil && m.passedOver > 0 && m.passedOver == m.rows {
		err = errors.New("every row is of a finished task; add --include-finished to schedule them again")
	}
	if m.dryRun {
		return m.conclude(err, "this would send %s to %s, %d of them due at once", tasksText(int64(m.sound)), m.queue, m.overdue)
	}
	switch {
	case m.unchangedAndEnded == 0:
	case m.ifExists == delaydv1.ScheduleTaskRequest_REPLACE:
		m.note("%s had these rows before and finished since; a new --request-id arms them again", tasksText(int64(m.unchangedAndEnded)))
	default:
		m.note("%s had finished and will not fire; --if-exists replace arms them again", tasksText(int64(m.unchangedAndEnded)))
	}
	return m.conclude(err, "%d scheduled, %d replaced, %d unchanged", m.scheduled, m.replaced, m.unchanged)
}

func (m *importer) request(row *taskfile.Row) (*delaydv1.ScheduleTaskRequest, string, int, error) {
	if row.IsFinished() && !m.withFinished {
		m.passedOver++
		return nil, "", 0, errPassedOver
	}
	spec, err := row.Spec(m.queue, m.options)
	if err != nil {
		return nil, "", 0, err
	}
	if err := m.checkRepeat(row.Line, spec); err != nil {
		return nil, "", 0, err
	}
	m.sound++
	now := task.MillisOf(time.Now())
	if spec.When.From(now) <= now {
		m.overdue++
	}
	request := &delaydv1.ScheduleTaskRequest{
		Id: spec.ID, Payload: spec.Payload, ContentType: spec.ContentType, IfExists: m.ifExists, RequestId: m.requestID(row, spec),
	}
	if spec.When.At != 0 {
		request.DueAt = timestamppb.New(spec.When.At.Time())
	} else {
		request.Delay = durationpb.New(spec.When.Delay)
	}
	return request, spec.ID, len(spec.Payload), nil
}

// firstRow is where a file first has an id, and with what time.
type firstRow struct {
	line int
	when task.When
}

// checkRepeat refuses a second time for an id, which the server would answer with "unchanged". A replace applies both in order.
func (m *importer) checkRepeat(line int, spec task.Spec) error {
	if m.ifExists == delaydv1.ScheduleTaskRequest_REPLACE {
		return nil
	}
	sum := sha256.Sum256([]byte(spec.ID))
	switch first, ok := m.firstRows[[16]byte(sum[:])]; {
	case !ok:
		m.firstRows[[16]byte(sum[:])] = firstRow{line, spec.When}
	case first.when != spec.When:
		return task.Invalid("id", "%s is also on line %d, with another time; keep one row, or, if a spreadsheet has rounded long ids, load the column as text",
			task.Quote(spec.ID), first.line)
	}
	return nil
}

// requestID depends on what a row asks for and not on its place, so the row applies once even
// if the file is mended and run again. The exported key makes a later export's row another request.
func (m *importer) requestID(row *taskfile.Row, spec task.Spec) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d %q %q %d %d %q %s",
		m.name, m.ifExists, row.Key(), spec.ID, int64(spec.When.At), spec.When.Delay, spec.ContentType, spec.Payload))
	return base32.StdEncoding.EncodeToString(sum[:])[:26] // in the form of a random one
}

func (m *importer) send(ctx context.Context, items []*delaydv1.ScheduleTaskRequest) (tally, error) {
	request := &delaydv1.BatchScheduleTasksRequest{Queue: m.queue, Tasks: items}
	if m.dryRun {
		return m.onlyShow(request), nil
	}
	reply := &delaydv1.BatchScheduleTasksResponse{}
	err := m.post(ctx, queuePath(m.queue, "tasks")+":batchSchedule", request, reply)
	return func() ([]*delaydv1.ItemError, error) { return m.count(reply), m.show(reply, func() {}) }, err
}

func (m *importer) count(reply *delaydv1.BatchScheduleTasksResponse) (refusals []*delaydv1.ItemError) {
	for _, result := range reply.Results {
		refusals = append(refusals, result.Error)
		switch {
		case result.Error != nil:
		case !result.GetCreated():
			m.unchanged++
			if result.Task.GetFinishedAt() != nil {
				m.unchangedAndEnded++
			}
		case result.Replaced != nil:
			m.replaced++
		default:
			m.scheduled++
		}
	}
	return refusals
}
