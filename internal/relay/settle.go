package relay

import (
	"context"
	"errors"
	"fmt"
)

// settle clears a batch away, and stands by if another node has done so first.
func (r *Relay) settle(ctx context.Context, rows []*row) error {
	inVain, err := r.clear(ctx, rows)
	if overtook := r.overtook.Swap(false); inVain && !overtook {
		r.standingBy = true
		r.behind.Store(false)
	}
	return err
}

// clear deletes the rows that were applied, and marks those that were refused. It reports whether all that had been done already.
func (r *Relay) clear(ctx context.Context, rows []*row) (inVain bool, err error) {
	var applied, unchanged, refused []*row
	for _, row := range rows {
		switch {
		case !row.decided:
		case row.err != nil:
			refused = append(refused, row)
		case row.changed:
			applied = append(applied, row)
		default:
			unchanged = append(unchanged, row)
		}
	}
	removed, removeErr := r.Outbox.remove(ctx, applied)
	passed, passErr := r.Outbox.remove(ctx, unchanged)
	marked, markErr := r.Outbox.refuse(ctx, refused)
	r.count(removed, passed, marked)
	if marked > 0 {
		example := fmt.Sprintf("row %d: %s", refused[0].id, refused[0].err)
		r.Log.Warn("outbox rows were refused", "outbox", r.Outbox.name, "rows", marked, "example", example)
		if r.OnRefused != nil {
			r.OnRefused(r.Outbox.name, marked, example)
		}
	}
	err = errors.Join(removeErr, passErr, markErr)
	return err == nil && removed+passed+marked == 0 && len(applied)+len(unchanged)+len(refused) > 0, err
}

func (r *Relay) count(applied, unchanged, refused int) {
	rows := r.Intake.Metrics.OutboxRows
	rows.WithLabelValues(r.Outbox.name, "applied").Add(float64(applied))
	rows.WithLabelValues(r.Outbox.name, "unchanged").Add(float64(unchanged))
	rows.WithLabelValues(r.Outbox.name, "refused").Add(float64(refused))
}
