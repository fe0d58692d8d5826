// Shop is an order service and a stock service that time out unpaid orders through delayd.
//
//	shop demo     runs both with a delayd of their own, and plays some buyers
//	shop stock    serves the stock service
//	shop orders   serves the order service
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/examples/shop/orders"
	"github.com/delayd/delayd/examples/shop/service"
	"github.com/delayd/delayd/examples/shop/stock"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "shop:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	commands := map[string]func(context.Context, []string) error{"demo": runDemo, "stock": runStock, "orders": runOrders}
	if len(args) == 0 || commands[args[0]] == nil {
		return errors.New("usage: shop demo|stock|orders [--help]")
	}
	return commands[args[0]](ctx, args[1:])
}

func runOrders(ctx context.Context, args []string) error {
	var config orders.Config
	flags := flag.NewFlagSet("orders", flag.ExitOnError)
	flags.StringVar(&config.StockURL, "stock", "http://127.0.0.1:9002", "the stock service")
	flags.DurationVar(&config.PayWithin, "pay-within", 30*time.Minute, "when an unpaid order times out")
	flags.DurationVar(&config.RemindAfter, "remind-after", time.Minute, "when its buyer is reminded")
	listener, err := listen(flags, args, "127.0.0.1:9001", &config.Config)
	if err != nil {
		return err
	}
	s, err := orders.Open(ctx, config)
	if err != nil {
		return err
	}
	defer s.Close()
	slog.Info("serving orders", "address", listener.Addr())
	return serve(ctx, listener, s)
}

func runStock(ctx context.Context, args []string) error {
	var config stock.Config
	flags := flag.NewFlagSet("stock", flag.ExitOnError)
	flags.StringVar(&config.OrdersURL, "orders", "http://127.0.0.1:9001", "the order service")
	flags.StringVar(&config.RedisURL, "redis", "", "a redis:// URL, for a flash sale")
	flags.StringVar(&config.Sale, "sale", "flash", "names the sale's keys in Redis")
	flags.DurationVar(&config.ReconcileEvery, "reconcile-every", time.Minute, "in whole seconds; also how long stock may be held without an order")
	listener, err := listen(flags, args, "127.0.0.1:9002", &config.Config)
	if err != nil {
		return err
	}
	s, err := stock.Open(ctx, config)
	if err != nil {
		return err
	}
	defer s.Close()
	slog.Info("serving stock", "address", listener.Addr())
	return serve(ctx, listener, s)
}

// listen adds the flags that both services have, parses them all, and opens the port.
func listen(flags *flag.FlagSet, args []string, address string, config *service.Config) (net.Listener, error) {
	flags.StringVar(&address, "addr", address, "where to listen")
	flags.StringVar(&config.DB, "db", "sqlite:"+flags.Name()+".db", "sqlite:PATH, or user:password@tcp(host:3306)/database")
	flags.StringVar(&config.CallbackURL, "callback-url", "", "where delayd reaches this service (default http://ADDR)")
	nodes := flags.String("delayd", "127.0.0.1:7070", "delayd's gRPC addresses, separated by commas")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	config.Delayd = client.Config{Addresses: strings.Split(*nodes, ","), Token: os.Getenv("SHOP_DELAYD_TOKEN")}
	config.Secret = os.Getenv("SHOP_SECRET")
	if config.CallbackURL == "" {
		config.CallbackURL = "http://" + address
	}
	return net.Listen("tcp", address)
}

// serve does not drain its requests at the end: the services may be killed at any point.
func serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
