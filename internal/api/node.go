package api

import (
	"context"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/delayd/delayd/internal/api/access"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

const refusedCounted, refusedShown = 1000, 50

// Relay is one of this node's.
type Relay interface {
	// Describe gives up to limit refused rows, and leaves their counting to its caller.
	Describe(ctx context.Context, limit int) *delaydv1.Relay
}

// GetCaller implements QueueService.
func (s *Service) GetCaller(ctx context.Context, _ *delaydv1.GetCallerRequest) (*delaydv1.Caller, error) {
	return access.Describe(ctx), nil
}

// ListRelays implements QueueService.
func (s *Service) ListRelays(ctx context.Context, _ *delaydv1.ListRelaysRequest) (*delaydv1.ListRelaysResponse, error) {
	recorded, err := s.Store.Outboxes(ctx)
	if err != nil {
		return nil, err
	}
	relays := make([]*delaydv1.Relay, len(s.Relays))
	var describing sync.WaitGroup
	for i, local := range s.Relays {
		describing.Go(func() { relays[i] = forCaller(ctx, local.Describe(ctx, refusedCounted+1)) })
	}
	describing.Wait()
	for _, o := range recorded {
		if slices.ContainsFunc(relays, func(r *delaydv1.Relay) bool { return r.Outbox == o.Name && r.QueuePrefix == o.QueuePrefix }) {
			continue
		}
		remote := &delaydv1.Relay{Outbox: validText(o.Name), QueuePrefix: o.QueuePrefix}
		if o.RelayedUntil != 0 {
			remote.Lag = durationpb.New(max(s.Store.Now().Sub(o.RelayedUntil), 0))
		}
		relays = append(relays, remote)
	}
	relays = slices.DeleteFunc(relays, func(r *delaydv1.Relay) bool {
		within := func(prefix string) bool { return strings.HasPrefix(prefix, r.QueuePrefix) }
		return !access.Sees(ctx, r.QueuePrefix) && !slices.ContainsFunc(access.Prefixes(ctx), within)
	})
	return &delaydv1.ListRelaysResponse{Relays: relays}, nil
}

// forCaller keeps and counts the refused rows of the caller's queues. Their text is the application's, and may be any bytes.
func forCaller(ctx context.Context, r *delaydv1.Relay) *delaydv1.Relay {
	r.Capped = len(r.RefusedRows) > refusedCounted
	rows := slices.DeleteFunc(r.RefusedRows[:min(len(r.RefusedRows), refusedCounted)], func(row *delaydv1.Relay_RefusedRow) bool {
		return !access.Sees(ctx, row.Queue)
	})
	r.Refused, r.RefusedRows = int64(len(rows)), rows[:min(len(rows), refusedShown)]
	texts := []*string{&r.Outbox, &r.Error}
	for _, row := range r.RefusedRows {
		texts = append(texts, &row.Op, &row.Queue, &row.TaskId, &row.Error)
	}
	for _, text := range texts {
		*text = validText(cut(*text, detailSize))
	}
	return r
}
