package main

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"time"

	"github.com/delayd/delayd/examples/shop/contract"
	"github.com/delayd/delayd/examples/shop/orders"
	"github.com/delayd/delayd/examples/shop/service"
	"github.com/delayd/delayd/examples/shop/stock"
)

const (
	mysqlForm = "user:password@tcp(host:3306)/"
	demoUnits = 5
)

func runDemo(ctx context.Context, args []string) error {
	var d demo
	flags := flag.NewFlagSet("demo", flag.ExitOnError)
	flags.StringVar(&d.program, "delayd", "delayd", "the delayd program")
	flags.StringVar(&d.mysql, "mysql", "", "a server on which to create and drop three databases, instead of SQLite: "+mysqlForm)
	flags.StringVar(&d.redis, "redis", "", "a redis:// URL, for a flash sale")
	flags.DurationVar(&d.payWithin, "pay-within", 3*time.Second, "when an unpaid order times out")
	flags.IntVar(&d.crowd, "crowd", 3000, "how many orders time out together at the end of a flash sale")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if d.crowd < len(saleSKUs) || d.crowd > maxCrowd {
		return fmt.Errorf("--crowd: give %d to %d", len(saleSKUs), maxCrowd)
	}
	ctx, cancel := context.WithTimeout(ctx, d.payWithin+2*time.Minute+time.Duration(d.crowd)*100*time.Millisecond)
	defer cancel()
	defer d.close()
	if err := d.start(ctx); err != nil {
		return err
	}
	if err := d.play(ctx); err != nil || d.redis == "" {
		return err
	}
	return d.playCrowd(ctx)
}

// demo plays buyers, through the services' HTTP APIs.
type demo struct {
	stage
	crowd int
	began time.Time
}

func (d *demo) say(format string, args ...any) {
	fmt.Printf("%5.1fs  %s\n", time.Since(d.began).Seconds(), fmt.Sprintf(format, args...))
}

func (d *demo) play(ctx context.Context) error {
	if _, err := service.Call[any](ctx, http.MethodPut, d.stockURL+"/stock/lamp", stock.Supply{Total: demoUnits}); err != nil {
		return err
	}
	fmt.Printf("The shop has %d lamps. An order must be paid within %s.\n\n", demoUnits, d.payWithin)
	d.began = time.Now()

	var unpaid []orders.Order
	for user := int64(1); user <= demoUnits; user++ {
		order, err := d.order(ctx, user)
		if err != nil {
			return err
		}
		if user > 2 {
			d.say("buyer %d orders a lamp", user)
			unpaid = append(unpaid, order)
			continue
		}
		if err := d.pay(ctx, order, "", orders.Kept); err != nil {
			return err
		}
		d.say("buyer %d orders a lamp and pays; the timeout is cancelled", user)
	}
	if _, err := d.order(ctx, demoUnits+1); service.StatusOf(err) != http.StatusConflict {
		return fmt.Errorf("a sixth lamp should be sold out, but the answer was %v", err) //nolint:errorlint // it may be nil
	}
	d.say("buyer %d finds them sold out", demoUnits+1)

	if err := d.letTimeOut(ctx, unpaid); err != nil {
		return err
	}
	want := stock.Level{SKU: "lamp", Total: demoUnits, Available: len(unpaid), Sold: demoUnits - len(unpaid)}
	if err := await(ctx, d.stockURL+"/stock", func(levels []stock.Level) bool { return levels[0] == want }); err != nil {
		return err
	}
	d.say("%d lamps are back in stock", want.Available)

	if err := d.pay(ctx, unpaid[0], "", orders.Refunding); err != nil {
		return err
	}
	d.say("buyer %d pays too late, and is refunded", unpaid[0].User)
	return d.checkTotals(ctx, want)
}

// letTimeOut waits until the orders are closed. The last of them gets a second chance.
func (d *demo) letTimeOut(ctx context.Context, unpaid []orders.Order) error {
	last := unpaid[len(unpaid)-1]
	if err := d.pay(ctx, last, orders.Pending, orders.Pending); err != nil {
		return err
	}
	if err := d.awaitOrder(ctx, last.ID, contract.Paying); err != nil {
		return err
	}
	d.say("buyer %d's payment is pending; the timeout is cancelled", last.User)
	for _, order := range unpaid {
		if order.ID == last.ID {
			if err := d.pay(ctx, last, orders.Failed, orders.Failed); err != nil {
				return err
			}
			d.say("buyer %d's payment fails: the order reopens, and its timeout is replaced", last.User)
		}
		if err := d.awaitOrder(ctx, order.ID, contract.TimedOut); err != nil {
			return err
		}
		d.say("buyer %d has not paid: delayd calls back, and the order is closed", order.User)
	}
	return nil
}

// order returns once the order can be paid, which in a flash sale takes a moment.
func (d *demo) order(ctx context.Context, user int64) (orders.Order, error) {
	order, err := submit(ctx, d.ordersURL, user, "lamp")
	if err != nil {
		return order, err
	}
	return order, d.awaitOrder(ctx, order.ID, contract.Unpaid)
}

func submit(ctx context.Context, ordersURL string, user int64, sku string) (orders.Order, error) {
	cart := orders.Cart{Buyer: orders.Buyer{User: user, Device: "phone"}, Items: []contract.Item{{SKU: sku, Quantity: 1}}}
	checkout, err := service.Call[orders.Checkout](ctx, http.MethodPost, ordersURL+"/checkouts", cart)
	if err != nil {
		return orders.Order{}, err
	}
	return service.Call[orders.Order](ctx, http.MethodPost, ordersURL+"/orders", checkout)
}

func (d *demo) pay(ctx context.Context, order orders.Order, status, want string) error {
	notice := orders.Payment{ID: "pay-" + order.ID, Status: status}
	payment, err := service.Call[orders.Payment](ctx, http.MethodPost, d.ordersURL+"/orders/"+order.ID+"/payments", notice)
	if err == nil && payment.State != want {
		err = fmt.Errorf("buyer %d's payment is %s, and should be %s", order.User, payment.State, want)
	}
	return err
}

func (d *demo) checkTotals(ctx context.Context, want stock.Level) error {
	report, err := service.Call[stock.Report](ctx, http.MethodPost, d.stockURL+"/internal/reconciliations", nil)
	if err != nil {
		return err
	}
	levels, err := service.Call[[]stock.Level](ctx, http.MethodGet, d.stockURL+"/stock", nil)
	if err != nil {
		return err
	}
	if levels[0] != want || len(report.Problems) > 0 {
		return fmt.Errorf("the totals are wrong: %+v, where %+v was expected; %q", levels[0], want, report.Problems)
	}
	fmt.Printf("\nOK: %d in stock + %d sold = %d, and the ledger agrees with the orders.\n", want.Available, want.Sold, want.Total)
	return nil
}

func (d *demo) awaitOrder(ctx context.Context, id string, state contract.State) error {
	return await(ctx, d.ordersURL+"/orders/"+id, func(o orders.Order) bool { return o.State == state })
}

// await reads a URL until its answer is as wanted.
func await[T any](ctx context.Context, url string, wanted func(T) bool) error {
	var last T
	for {
		answer, err := service.Call[T](ctx, http.MethodGet, url, nil)
		if err != nil {
			return fmt.Errorf("waiting for a change from %+v: %w", last, err)
		}
		if last = answer; wanted(answer) {
			return nil
		}
		time.Sleep(20 * time.Millisecond)
	}
}
