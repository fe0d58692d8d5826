package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/delayd/delayd/internal/cli/taskfile"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// rowFile is a file of tasks on its way to the server.
type rowFile struct {
	*app
	*taskfile.Reader
	file *os.File // nil for a stream that is no file

	rows, failed int
	drawn        bool // the progress bar is on the screen
	countsAside  bool // the standard output is for other results
}

// withRows opens a file, or the standard input for "-", of tasks for a queue that exists.
func (a *app) withRows(ctx context.Context, queue, name string, encoding textEncoding, use func(*rowFile) error) (err error) {
	in := a.in
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		in = file
	}
	f := &rowFile{app: a}
	f.file, _ = in.(*os.File)
	if in, err = encoding.decode(in); err == nil {
		f.Reader, err = taskfile.NewReader(in)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if f.TitleLines > 0 {
		a.note("the header is on line %d; the lines above it are passed over", f.HeaderLine)
	}
	if err := a.get(ctx, queuePath(queue, "tasks")+"?page_size=1", &delaydv1.ListTasksResponse{}); err != nil {
		return err
	}
	return use(f)
}

// fileTimeFlags adds the flags that say how a file's times are written.
func fileTimeFlags(cmd *cobra.Command, into *taskfile.Options) {
	cmd.Flags().Func("time-zone", "the `ZONE` of times that name none: Asia/Shanghai, UTC, +08:00", func(text string) (err error) {
		into.Zone, err = taskfile.ParseZone(text)
		return err
	})
	choiceFlag(cmd, "date-order", "in a date such as 1/2/2030, the day is first, or the month", []string{taskfile.DayFirst, taskfile.MonthFirst},
		func(choice string) { into.DateOrder = choice })
}

func (f *rowFile) noteUnread() {
	if len(f.Unread) > 0 {
		f.note("these columns are passed over: %s", strings.Join(f.Unread, ", "))
	}
}

// place is the lines of a row.
type place struct{ first, last int }

func (f *rowFile) refuse(at place, why string) {
	f.failed++
	f.erase()
	if at.last > at.first {
		f.note("lines %d-%d: %s", at.first, at.last, why)
	} else {
		f.note("line %d: %s", at.first, why)
	}
}

// conclude prints the counts, and fails if a row did.
func (f *rowFile) conclude(stopped error, format string, counts ...any) error {
	if stopped == nil && f.rows == 0 {
		f.note("the file has no rows; if it should, check the command that made it")
	}
	if f.json || f.countsAside {
		f.note(format, counts...)
	} else {
		f.say(format, counts...)
	}
	if stopped == nil && f.failed > 0 {
		return fmt.Errorf("%d of %d rows failed", f.failed, f.rows)
	}
	return stopped
}

func (f *rowFile) draw() {
	f.drawn = isTerminal(f.notes)
	if f.drawn {
		fmt.Fprintf(f.notes, "\r%s%d rows", f.bar(), f.rows)
	}
}

// bar is empty for a pipe, whose length is unknown.
func (f *rowFile) bar() string {
	info, statErr := f.file.Stat()
	read, seekErr := f.file.Seek(0, io.SeekCurrent)
	if statErr != nil || seekErr != nil || info.Size() == 0 {
		return ""
	}
	return progressBar(read, info.Size())
}

func (f *rowFile) erase() {
	if f.drawn {
		fmt.Fprintf(f.notes, "\r%*s\r", 2*barWidth, "")
		f.drawn = false
	}
}
