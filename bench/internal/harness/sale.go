package harness

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/delayd/delayd/bench/internal/report"
	"github.com/delayd/delayd/bench/internal/tally"
	"github.com/delayd/delayd/inbox"
)

// shopHost is a System whose store is a database in which its users would keep their orders too.
type shopHost interface {
	ShopURL() string
}

func (d *delayd) ShopURL() string { return d.mysql.URL }

// sale measures from the instant at which the orders fall due until all their stock is back.
func sale(ctx context.Context, t *trial) error {
	var url string
	if host, ok := t.system.(shopHost); ok {
		url = host.ShopURL()
	} else {
		mysql, err := StartMySQL(nil)
		if err != nil {
			return err
		}
		defer mysql.Close()
		url = mysql.URL
	}
	shop, err := OpenShop(url)
	if err != nil {
		return err
	}
	defer shop.DB.Close()
	if err := t.startShop(ctx, shop, url); err != nil {
		return err
	}
	t.alsoStore = shop.place
	due, count, err := t.preload(ctx, t.orders, atOnce)
	t.ledger = tally.NewLedger() // the shop's tables are the record instead
	if err != nil {
		return err
	}
	err = t.measure(ctx, func() (int, error) {
		if err := shop.awaitStock(ctx, count); err != nil {
			return 0, err
		}
		t.values[report.Seconds] = time.Since(due).Seconds()
		t.values[report.Rate] = float64(count) / t.values[report.Seconds]
		return count, nil
	})
	if err != nil {
		return err
	}
	return shop.check(ctx, due, count)
}

// startShop starts the service again, with the shop behind it. A peer's worker is given the database, and delayd a receiver.
func (t *trial) startShop(ctx context.Context, shop *Shop, url string) error {
	if err := t.system.Stop(); err != nil {
		return err
	}
	if t.row.delayd == nil {
		if err := shop.create(ctx, t.row.ShopSchema...); err != nil {
			return err
		}
		return t.system.Start(ctx, shopPrefix+url)
	}
	if err := shop.create(ctx, inbox.MySQLSchema); err != nil {
		return err
	}
	callback, err := shop.receive(ctx, net.JoinHostPort(t.listen, "0"))
	if err != nil {
		return err
	}
	return t.system.Start(ctx, callback)
}

// receive serves the inbox until ctx ends, and returns its URL. On a queue without max_batch, each batch is of one.
func (s *Shop) receive(ctx context.Context, addr string) (string, error) {
	in, err := inbox.New(s.DB, inbox.Config{Unsigned: true})
	if err != nil {
		return "", err
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return "", err
	}
	server := &http.Server{ReadHeaderTimeout: patience, Handler: in.BatchHandler(func(ctx context.Context, tx *sql.Tx, messages []inbox.Message) (err error) {
		orders := make([]int64, len(messages))
		for i, m := range messages {
			if orders[i], err = tally.NumberOf(m.Payload); err != nil {
				return err
			}
		}
		return s.closeIn(ctx, tx, orders)
	})}
	context.AfterFunc(ctx, func() { server.Close() })
	go func() { _ = server.Serve(listener) }() // if it fails, no stock comes back
	return "http://" + listener.Addr().String() + "/", nil
}

// awaitStock waits for as long as stock keeps coming back.
func (s *Shop) awaitStock(ctx context.Context, pieces int) error {
	var before, returned int
	for moved := time.Now(); time.Since(moved) < patience; before = returned {
		if err := s.DB.QueryRowContext(ctx, "SELECT SUM(returned) FROM stock").Scan(&returned); err != nil || returned >= pieces {
			return err
		}
		if returned > before {
			moved = time.Now()
		}
		if err := sleepUntil(ctx, time.Now().Add(10*time.Millisecond)); err != nil {
			return err
		}
	}
	return fmt.Errorf("of %d orders, %d never had their stock returned", pieces, pieces-returned)
}

// check fails unless the orders that fell due are closed, no other is, and each has returned its piece once.
func (s *Shop) check(ctx context.Context, due time.Time, count int) error {
	var wrong, returned int
	err := errors.Join(
		s.DB.QueryRowContext(ctx, s.bind("SELECT COUNT(*) FROM orders WHERE (closed = 1) <> (due_at <= ?)"), due.UnixMilli()).Scan(&wrong),
		s.DB.QueryRowContext(ctx, "SELECT SUM(returned) FROM stock").Scan(&returned))
	if err == nil && (wrong > 0 || returned != count) {
		return fmt.Errorf("%d orders fell due and %d pieces came back; %d orders are open or closed wrongly", count, returned, wrong)
	}
	return err
}
