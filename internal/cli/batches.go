package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/delayd/delayd/internal/cli/taskfile"
	"github.com/delayd/delayd/internal/loop"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// batchBytes keeps a batch's payloads, in base64, within a request.
const batchBytes = task.MaxRequest / 2

// errPassedOver is a conversion's answer for a sound row that is not to be sent.
var errPassedOver = errors.New("passed over")

// batch is the rows of one call.
type batch[T any] struct {
	items  []T
	places []place
	ids    map[string]bool

	answered chan struct{}
	tally    tally
	err      error
}

// tally counts and shows a reply, and returns each item's error, or none at all.
type tally func() ([]*delaydv1.ItemError, error)

// onlyShow is the tally of a dry run.
func (p *printer) onlyShow(request proto.Message) tally {
	return func() ([]*delaydv1.ItemError, error) { return nil, p.show(request, func() {}) }
}

// rowSender says how a command sends its rows.
type rowSender[T any] struct {
	convert func(*taskfile.Row) (item T, id string, size int, err error)
	// send may run beside another send. Tallies run one at a time, in the order of the file.
	send func(context.Context, []T) (tally, error)
}

// run sends a file in batches. Two are on their way at once, so that the server does not wait
// for this program, unless they share an id: its rows must apply in order.
func (s rowSender[T]) run(ctx context.Context, f *rowFile) error {
	defer f.erase()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var last *batch[T]
	for {
		next, err := s.read(ctx, f)
		if err != nil || len(next.items) == 0 {
			return cmp.Or(last.settle(f), err)
		}
		if last.shares(next) {
			if err := last.settle(f); err != nil {
				return err
			}
			last = nil
		}
		go func() {
			defer close(next.answered)
			next.err = patiently(ctx, func() (err error) {
				next.tally, err = s.send(ctx, next.items)
				return err
			})
		}()
		if err := last.settle(f); err != nil {
			return err
		}
		last = next
	}
}

// read returns the next batch, which is empty at the end of the file.
func (s rowSender[T]) read(ctx context.Context, f *rowFile) (*batch[T], error) {
	b := &batch[T]{ids: map[string]bool{}, answered: make(chan struct{})}
	for bytes := 0; len(b.items) < task.MaxBatch && bytes < batchBytes; {
		row, err := f.Next()
		switch {
		case ctx.Err() != nil:
			return nil, errors.New("interrupted; run the same command again to finish")
		case errors.Is(err, io.EOF):
			return b, nil
		case err != nil:
			return nil, fmt.Errorf("stopped, as the file cannot be read to its end: %w", err)
		}
		f.rows++
		item, id, size, err := s.convert(&row)
		if err == nil {
			b.items, b.places, b.ids[id], bytes = append(b.items, item), append(b.places, place{row.Line, row.LastLine}), true, bytes+size
		} else if !errors.Is(err, errPassedOver) {
			f.refuse(place{row.Line, row.LastLine}, err.Error())
		}
	}
	return b, nil
}

func (b *batch[T]) shares(other *batch[T]) bool {
	if b == nil {
		return false
	}
	for id := range b.ids {
		if other.ids[id] {
			return true
		}
	}
	return false
}

// settle waits for a batch's reply, and reports it.
func (b *batch[T]) settle(f *rowFile) error {
	if b == nil {
		return nil
	}
	<-b.answered
	if b.err != nil {
		return fmt.Errorf("stopped at line %d: %w; run the same command again to finish", b.places[0].first, b.err)
	}
	refusals, err := b.tally()
	for i, refusal := range refusals[:min(len(refusals), len(b.places))] {
		if refusal != nil {
			f.refuse(b.places[i], refusal.Message)
		}
	}
	f.draw()
	return err
}

// patiently outlasts a restart or an overload, with a call that is safe to repeat.
func patiently(ctx context.Context, call func() error) error {
	err := call()
	// Counted from the first failure, since a frozen node takes all of --request-timeout to fail.
	for failed := time.Now(); isPassing(task.ReasonOf(err)) && time.Since(failed) < patience; err = call() {
		if !loop.Sleep(ctx, pollEvery) {
			return errors.New("interrupted")
		}
	}
	return err
}
