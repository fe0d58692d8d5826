package api

import (
	"context"
	"time"

	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// Clock is a store's clock that can be moved.
type Clock interface {
	Now() task.Millis
	// Advance returns once all that falls due on the way has happened.
	Advance(ctx context.Context, by time.Duration) error
}

type clockService struct {
	delaydv1.UnsafeClockServiceServer
	clock Clock
}

// GetClock implements ClockService.
func (s clockService) GetClock(context.Context, *delaydv1.GetClockRequest) (*delaydv1.Clock, error) {
	return &delaydv1.Clock{Now: timestampOf(s.clock.Now())}, nil
}

// AdvanceClock implements ClockService.
func (s clockService) AdvanceClock(ctx context.Context, request *delaydv1.AdvanceClockRequest) (*delaydv1.Clock, error) {
	by := request.GetBy().AsDuration()
	switch {
	case request.GetBy().CheckValid() != nil:
		return nil, task.Invalid("by", `give how far to move the clock, as in {"by": "30m"}`)
	case by < 0:
		return nil, task.Invalid("by", "is negative, and the clock only goes forward; start another node to begin again")
	case by > task.MaxDelay:
		return nil, task.Refuse(task.LimitExceeded, "by: is over the limit of 10 years")
	}
	if err := s.clock.Advance(ctx, by); err != nil {
		return nil, err
	}
	return s.GetClock(ctx, nil)
}
