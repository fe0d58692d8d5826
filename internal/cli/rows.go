package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/cli/taskfile"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// batchBytes keeps a batch's payloads, in base64, within a request.
const batchBytes = task.MaxRequest / 2

// rowFile is a file of tasks on its way to the server.
type rowFile struct {
	*app
	*taskfile.Reader
	file *os.File // nil for a stream that is no file

	rows, failed int
	drawn        bool // the progress bar is on the screen
}

// withRows opens a file, or the standard input for "-", of tasks for a queue that exists.
func (a *app) withRows(ctx context.Context, queue, name string, use func(*rowFile) error) (err error) {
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
	f.Reader, err = taskfile.NewReader(in)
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

// errPassedOver is a conversion's answer for a sound row that is not to be sent.
var errPassedOver = errors.New("passed over")

// sendRows sends a file in batches, one at a time, so that the rows for an id apply in order.
// convert gives a row's item and its size; send gives each item's error, or none at all.
func sendRows[T any](ctx context.Context, f *rowFile, convert func(*taskfile.Row) (T, int, error), send func([]T) ([]*delaydv1.ItemError, error)) error {
	defer f.erase()
	for ended := false; !ended; {
		var items []T
		var places []place
		for bytes := 0; len(items) < task.MaxBatch && bytes < batchBytes && ctx.Err() == nil; {
			row, err := f.Next()
			ended = errors.Is(err, io.EOF)
			if ended {
				break
			} else if err != nil {
				return fmt.Errorf("stopped, as the file cannot be read to its end: %w", err)
			}
			f.rows++
			item, size, err := convert(&row)
			if err == nil {
				items, places, bytes = append(items, item), append(places, place{row.Line, row.LastLine}), bytes+size
			} else if !errors.Is(err, errPassedOver) {
				f.refuse(place{row.Line, row.LastLine}, err.Error())
			}
		}
		if ctx.Err() != nil {
			return errors.New("interrupted; run the same command again to finish")
		}
		if len(items) == 0 {
			continue
		}
		refusals, err := send(items)
		if err != nil {
			return fmt.Errorf("stopped at line %d: %w; run the same command again to finish", places[0].first, err)
		}
		for i, refusal := range refusals[:min(len(refusals), len(places))] {
			if refusal != nil {
				f.refuse(places[i], refusal.Message)
			}
		}
		f.draw()
	}
	return nil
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
	if f.json {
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
	percent := int(min(100, 100*read/info.Size()))
	return fmt.Sprintf("[%-*s] %3d%%  ", barWidth, strings.Repeat("#", percent*barWidth/100), percent)
}

func (f *rowFile) erase() {
	if f.drawn {
		fmt.Fprintf(f.notes, "\r%*s\r", 2*barWidth, "")
		f.drawn = false
	}
}

// patiently outlasts a restart or an overload, with a call that is safe to repeat.
func patiently(ctx context.Context, call func() error) error {
	for began := time.Now(); ; {
		err := call()
		if !isPassing(task.ReasonOf(err)) || time.Since(began) > patience {
			return err
		}
		select {
		case <-ctx.Done():
			return errors.New("interrupted")
		case <-time.After(pollEvery):
		}
	}
}
