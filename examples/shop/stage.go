package main

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/examples/shop/orders"
	"github.com/delayd/delayd/examples/shop/service"
	"github.com/delayd/delayd/examples/shop/stock"
)

// stage is what the demo runs on: three new databases, a delayd process and
// both services, on free ports. Closing it leaves nothing behind.
type stage struct {
	program, mysql, redis string
	payWithin             time.Duration

	ordersURL, stockURL string
	patientURL          string // an order service whose orders wait for an hour
	cleanups            []func()
}

func (s *stage) atClose(cleanup func()) { s.cleanups = append(s.cleanups, cleanup) }

func (s *stage) close() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}

func (s *stage) start(ctx context.Context) error {
	name := "shop_demo_" + strings.ToLower(rand.Text()[:8])
	databases, err := s.databases(ctx, name+"_delayd", name+"_orders", name+"_stock")
	if err != nil {
		return err
	}
	// delayd refuses to start on an outbox that has no table.
	for _, database := range databases[1:] {
		db, err := service.OpenDB(ctx, database)
		if err != nil {
			return err
		}
		db.Close()
	}
	node, err := s.startDelayd(ctx, "--store", databases[0], "--outbox", databases[1], "--outbox", databases[2])
	if err != nil {
		return err
	}

	ordersPort, err := s.listen(&s.ordersURL)
	if err != nil {
		return err
	}
	patientPort, err := s.listen(&s.patientURL)
	if err != nil {
		return err
	}
	stockPort, err := s.listen(&s.stockURL)
	if err != nil {
		return err
	}
	secret := "whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text()))
	config := func(db, url string) service.Config {
		return service.Config{DB: db, CallbackURL: url, Secret: secret, Delayd: client.Config{Addresses: []string{node}}}
	}

	if options, err := redis.ParseURL(s.redis); err == nil {
		s.atClose(func() {
			r := redis.NewClient(options)
			r.Del(context.WithoutCancel(ctx), stock.SaleKeys(name)...)
			r.Close()
		})
	}
	stockService, err := stock.Open(ctx, stock.Config{Config: config(databases[2], s.stockURL), OrdersURL: s.ordersURL, RedisURL: s.redis, Sale: name})
	if err != nil {
		return err
	}
	s.atClose(func() { stockService.Close() })
	// If a service ends early, the demo's next call fails.
	go func() { _ = serve(ctx, stockPort, stockService) }()

	for port, payWithin := range map[net.Listener]time.Duration{ordersPort: s.payWithin, patientPort: time.Hour} {
		orderService, err := orders.Open(ctx, orders.Config{
			Config: config(databases[1], s.ordersURL), StockURL: s.stockURL, PayWithin: payWithin, RemindAfter: payWithin / 2,
		})
		if err != nil {
			return err
		}
		s.atClose(func() { orderService.Close() })
		go func() { _ = serve(ctx, port, orderService) }()
	}
	return nil
}

func (s *stage) listen(url *string) (net.Listener, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err == nil {
		*url = "http://" + listener.Addr().String()
		s.atClose(func() { listener.Close() })
	}
	return listener, err
}

// databases creates an empty database for each name.
func (s *stage) databases(ctx context.Context, names ...string) (urls []string, err error) {
	if s.mysql == "" {
		dir, err := os.MkdirTemp("", "shop-demo-")
		if err != nil {
			return nil, err
		}
		s.atClose(func() { os.RemoveAll(dir) })
		for _, name := range names {
			urls = append(urls, "sqlite:"+filepath.Join(dir, name))
		}
		return urls, nil
	}
	config, err := mysql.ParseDSN(s.mysql)
	if err != nil || config.Net != "tcp" && config.Net != "unix" {
		return nil, fmt.Errorf("--mysql: write %s", mysqlForm)
	}
	server, err := sql.Open("mysql", s.mysql)
	if err != nil {
		return nil, err
	}
	s.atClose(func() { server.Close() })
	for _, name := range names {
		if _, err := server.ExecContext(ctx, "CREATE DATABASE "+name); err != nil {
			return nil, fmt.Errorf("--mysql: %w", err)
		}
		s.atClose(func() { _, _ = server.ExecContext(context.WithoutCancel(ctx), "DROP DATABASE "+name) })
		config.DBName = name
		urls = append(urls, config.FormatDSN())
	}
	return urls, nil
}

// startDelayd returns the gRPC address of a new node, which it reads from the node's log.
func (s *stage) startDelayd(ctx context.Context, args ...string) (string, error) {
	args = append([]string{"serve", "--http-addr", "127.0.0.1:0", "--grpc-addr", "127.0.0.1:0", "--log-format", "json"}, args...)
	delayd := exec.CommandContext(ctx, s.program, args...)
	// No DELAYD_ variable may point this node at a real deployment's Redis or webhook.
	delayd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "DELAYD_") })
	stderr, err := delayd.StderrPipe()
	if err == nil {
		err = delayd.Start()
	}
	if err != nil {
		return "", fmt.Errorf("--delayd: %w; `make demo` builds it", err)
	}
	s.atClose(func() {
		_ = delayd.Process.Kill()
		_ = delayd.Wait()
	})
	var said strings.Builder
	for log := json.NewDecoder(io.TeeReader(stderr, &said)); ; {
		var line struct{ Msg, GRPC string }
		if log.Decode(&line) != nil {
			return "", fmt.Errorf("delayd did not start: %s", said.String())
		}
		if line.Msg == "serving" {
			go func() { _, _ = io.Copy(io.Discard, stderr) }()
			return line.GRPC, nil
		}
	}
}
