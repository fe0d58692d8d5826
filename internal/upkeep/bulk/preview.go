package bulk

import (
	"context"
	"maps"
	"slices"

	"github.com/delayd/delayd/internal/queue/operation"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

const (
	sampleSize = 10
	// mostTried is how many of an undo's tasks a preview reads, with their histories.
	mostTried = 100_000
)

// Forecast is what an operation would come to.
type Forecast struct {
	Sample []*task.Task // of the tasks that it would change
	Dead   int64        // that a cancel would take, or an undo bring back

	// The rest is of an undo.
	DueAtOnce, PassedOver int64
	BlockedBy             []string
	Capped                bool // it has more than mostTried tasks
}

// Preview counts the tasks that meet op's filter into op.Matched, and says what would become of them.
func (r *Runner) Preview(ctx context.Context, op *operation.Operation) (f Forecast, err error) {
	if err := r.count(ctx, op); err != nil || op.Matched == 0 {
		return f, err
	}
	if op.Action == operation.BulkUndo {
		return r.previewUndo(ctx, op)
	}
	selection := op.Selection()
	f.Sample, err = r.List(ctx, op.Queue, selection, "", sampleSize)
	if err == nil && op.Action == operation.BulkCancel && slices.Contains(selection.States, task.Dead) {
		selection.States = []task.State{task.Dead}
		f.Dead, err = r.Count(ctx, op.Queue, selection)
	}
	return f, err
}

func (r *Runner) previewUndo(ctx context.Context, op *operation.Operation) (f Forecast, err error) {
	later, err := r.ReversibleSince(ctx, op.Queue, op.Undoes.At)
	if err != nil {
		return f, err
	}
	now, blockers := r.Now(), map[string]bool{}
	var tried, restorable int64
	try := func(t *task.Task) {
		restored, inTheWay := op.TryUndo(*t, later, now)
		for _, id := range inTheWay {
			blockers[id] = true
		}
		if tried++; restored == nil {
			return
		}
		if restorable++; restorable <= sampleSize {
			f.Sample = append(f.Sample, t)
		}
		if restored.State == task.Dead {
			f.Dead++
		} else if restored.NextAttemptAt <= now {
			f.DueAtOnce++
		}
	}
	after := ""
	for more := true; more; more = after != "" && tried < mostTried {
		var ids []string
		ids, after, err = r.Match(ctx, op.Queue, op.Selection(), after, sqldb.StatementRows)
		if err == nil && len(ids) > 0 {
			q := new(sqldb.Statement).Add("SELECT "+store.WithoutPayload+" FROM "+r.ByID).WhereIDs(op.Queue, ids)
			err = r.EachTask(ctx, r.Reports, q.Add(" ORDER BY id"), try)
		}
		if err != nil {
			return f, err
		}
	}
	f.BlockedBy, f.Capped, f.PassedOver = slices.Sorted(maps.Keys(blockers)), after != "", max(op.Matched-restorable, 0)
	if f.Capped {
		f.PassedOver = tried - restorable
	}
	return f, nil
}

// Restored returns how many of an operation's tasks its undos have brought back.
func (r *Runner) Restored(ctx context.Context, op *operation.Operation) (n int64, err error) {
	later, err := r.operationsWhere(ctx, "queue_num = ? AND created_at >= ? AND reversible = 0", op.Queue, op.CreatedAt)
	for _, other := range later {
		if other.Undoes == op.Ref() {
			n += other.Changed
		}
	}
	return n, err
}
