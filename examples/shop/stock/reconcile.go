package stock

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/delayd/delayd/examples/shop/contract"
	"github.com/delayd/delayd/examples/shop/service"
	"github.com/delayd/delayd/inbox"
)

const (
	reconcileQueue = "stock-reconcile"
	pageSize       = 200
)

// Report is the result of a reconciliation.
type Report struct {
	Repaired []string `json:"repaired"`
	Problems []string `json:"problems"` // these need a person
}

// Reconciliation asks for one now.
type Reconciliation struct {
	// GraceSeconds is how long stock may be held without an order, while its submit finishes.
	GraceSeconds int `json:"grace_seconds"`
}

// reconcileEvery has delayd ask for reconciliations, so that one copy of the service does each, however many run.
func (s *Service) reconcileEvery(period time.Duration) {
	s.OnSchedule(reconcileQueue, "reconcile", period, s.Inbox.VerifyOnly(func(ctx context.Context, _ inbox.Message) error {
		report, err := s.reconcile(ctx, period)
		if err != nil || len(report.Repaired)+len(report.Problems) > 0 {
			slog.Warn("reconciliation", "repaired", report.Repaired, "problems", report.Problems, "error", err)
		}
		return err
	}))
}

func (s *Service) reconcileNow(r *http.Request, request Reconciliation) (Report, error) {
	return s.reconcile(r.Context(), time.Duration(request.GraceSeconds)*time.Second)
}

// reconcile is safe while the shop is selling: each repair is a step that the
// ledger or Redis would also take, once, from a message.
func (s *Service) reconcile(ctx context.Context, grace time.Duration) (Report, error) {
	var report Report
	staleMS := time.Now().Add(-grace).UnixMilli()
	check := func(page []hold) error { return s.checkOrders(ctx, page, staleMS, &report) }
	err := s.eachLedgerPage(ctx, check)
	if s.sale != nil {
		holds, failure := s.sale.holds(ctx) // some of which have not reached the ledger
		for page := range slices.Chunk(holds, pageSize) {
			failure = errors.Join(failure, check(page))
		}
		err = errors.Join(err, failure, s.checkRedis(ctx, &report))
	}
	err = errors.Join(err, s.checkSums(ctx, &report))
	return report, err
}

// checkOrders brings the ledger up to the state of each order.
func (s *Service) checkOrders(ctx context.Context, page []hold, staleMS int64, report *Report) error {
	inquiries := make([]contract.Inquiry, len(page))
	before := make([]steps, len(page)) // read before the orders, which are then never behind it
	for i, h := range page {
		inquiries[i] = contract.Inquiry{Order: h.Order, Stale: h.AtMS <= staleMS}
		var err error
		if before[i], err = stepsOf(ctx, s.DB, h.ID); err != nil {
			return err
		}
	}
	states, err := service.Call[map[string]contract.State](ctx, http.MethodPost, s.ordersURL+"/internal/inquiries", inquiries)
	if err != nil {
		return err
	}
	for i, h := range page {
		state, past := states[h.ID], before[i]
		var want step
		var take stepFunc
		switch state {
		case contract.Paid:
			want, take = confirmed, confirm
		case contract.Refunded:
			want, take = refunded, s.andRelease(refund)
		case contract.TimedOut, contract.Abandoned:
			want, take = cancelled, s.andRelease(cancel)
		case contract.Confirming, contract.Unpaid, contract.Paying:
			if past.has(cancelled) || past.has(confirmed) {
				report.Problems = append(report.Problems, fmt.Sprintf("order %s is %s, but the ledger has closed it", h.ID, state))
			}
		}
		if state == contract.Paid && past.has(refunded) {
			report.Problems = append(report.Problems, fmt.Sprintf("order %s is paid, but the ledger has refunded it", h.ID))
		}
		if take == nil || past.has(want) {
			continue
		}
		switch err := s.InTx(ctx, func(tx *sql.Tx) error { return take(ctx, tx, h.Order) }); {
		case errors.Is(err, inbox.ErrNever):
			report.Problems = append(report.Problems, fmt.Sprintf("order %s: %s", h.ID, err))
		case err != nil:
			return err
		default:
			report.Repaired = append(report.Repaired, fmt.Sprintf("order %s is %s: entered its %s", h.ID, state, want))
		}
	}
	return nil
}

// checkRedis makes Redis agree with MySQL, even if it has lost everything.
func (s *Service) checkRedis(ctx context.Context, report *Report) error {
	err := s.eachLedgerPage(ctx, func(page []hold) error {
		for _, h := range page {
			var repaired bool
			past, err := stepsOf(ctx, s.DB, h.ID)
			switch {
			case err != nil:
			case past.has(cancelled), past.has(refunded):
				repaired, err = s.sale.release(ctx, h.ID)
			default:
				repaired, err = s.sale.restore(ctx, h)
			}
			if err != nil {
				return err
			} else if repaired {
				report.Repaired = append(report.Repaired, fmt.Sprintf("order %s: corrected its hold in Redis", h.ID))
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	levels, err := s.levels(ctx)
	if err != nil {
		return err
	}
	wrong, err := s.sale.recount(ctx, levels)
	for _, sku := range wrong {
		report.Repaired = append(report.Repaired, sku+": corrected its count in Redis")
	}
	return err
}

// checkSums finds stock that was changed behind the ledger's back. Only a person can say which is right.
func (s *Service) checkSums(ctx context.Context, report *Report) error {
	wrong, err := service.Select(ctx, s.DB, (*Level).fields, `
		SELECT sku, total, available, sold
		FROM stock LEFT JOIN (
			SELECT sku, SUM(available_change) AS available_change, SUM(sold_change) AS sold_change FROM ledger GROUP BY sku
		) AS sums USING (sku)
		WHERE available <> total + COALESCE(available_change, 0) OR sold <> COALESCE(sold_change, 0)`)
	for _, level := range wrong {
		report.Problems = append(report.Problems, fmt.Sprintf("%s: %d available and %d sold of %d is not what the ledger adds up to",
			level.SKU, level.Available, level.Sold, level.Total))
	}
	return err
}

// eachLedgerPage visits every order in the ledger, as the hold that it began with.
func (s *Service) eachLedgerPage(ctx context.Context, visit func([]hold) error) error {
	for after := ""; ; {
		page, err := service.Select(ctx, s.DB, func(h *hold) []any { return []any{&h.ID, &h.AtMS} },
			`SELECT order_id, MIN(at_ms) FROM ledger WHERE order_id > ? GROUP BY order_id ORDER BY order_id LIMIT ?`, after, pageSize)
		if err != nil || len(page) == 0 {
			return err
		}
		for i := range page {
			page[i].Items, err = service.Select(ctx, s.DB, func(item *contract.Item) []any { return []any{&item.SKU, &item.Quantity} },
				`SELECT DISTINCT sku, quantity FROM ledger WHERE order_id = ? ORDER BY sku`, page[i].ID)
			if err != nil {
				return err
			}
		}
		if err := visit(page); err != nil {
			return err
		}
		after = page[len(page)-1].ID
	}
}
