package recipes

import (
	"context"
	"database/sql"
	"log/slog"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// ReconcileQueue is for a recurring schedule whose handler calls Reconcile.
const ReconcileQueue = "reconcile"

// checkAtOnce is the most that CheckTasks takes.
const checkAtOnce = 1000

// Reconcile gives a new timeout to each unpaid order whose own is missing, has finished or has another time.
// It makes the calls of `delayd task check`, and is safe to repeat while the shop is selling.
func Reconcile(ctx context.Context, db *sql.DB, tasks delaydv1.TaskServiceClient) error {
	// The time comes first, so that the tasks of orders that are paid from now on raise no alarm.
	began, err := tasks.CheckTasks(ctx, &delaydv1.CheckTasksRequest{Queue: TimeoutQueue})
	if err != nil {
		return err
	}
	for after := ""; ; {
		page, err := unpaidAfter(ctx, db, after)
		if err != nil || len(page) == 0 {
			return err
		}
		checked, err := tasks.CheckTasks(ctx, &delaydv1.CheckTasksRequest{Queue: TimeoutQueue, Tasks: page, AsOf: began.AsOf})
		if err != nil {
			return err
		}
		for _, finding := range checked.Findings {
			slog.Warn("an unpaid order gets a new timeout", "order", finding.Id, "found", finding.Kind)
			// The row is read again, since the order may have been paid meanwhile.
			_, err := db.ExecContext(ctx, `INSERT INTO delayd_outbox (op, queue, task_id, due_at_ms, payload)
				SELECT 'replace', ?, id, pay_by_ms, ? FROM orders WHERE id = ? AND state = 'unpaid'`, TimeoutQueue, payloadOf(finding.Id), finding.Id)
			if err != nil {
				return err
			}
		}
		after = page[len(page)-1].Id
	}
}

func unpaidAfter(ctx context.Context, db *sql.DB, after string) (page []*delaydv1.CheckTasksRequest_Expected, err error) {
	rows, err := db.QueryContext(ctx, `SELECT id, pay_by_ms FROM orders WHERE state = 'unpaid' AND id > ? ORDER BY id LIMIT ?`, after, checkAtOnce)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var id string
		var payBy int64
		if err := rows.Scan(&id, &payBy); err != nil {
			return nil, err
		}
		page = append(page, &delaydv1.CheckTasksRequest_Expected{Id: id, DueAt: timestamppb.New(time.UnixMilli(payBy))})
	}
	return page, rows.Err()
}
