package main

import (
	"bytes"
	"crypto/rand"
	"database/sql"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/examples/shop/contract"
	"github.com/delayd/delayd/examples/shop/orders"
	"github.com/delayd/delayd/examples/shop/service"
	"github.com/delayd/delayd/examples/shop/stock"
	"github.com/delayd/delayd/internal/testenv"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

const patience = 3 * time.Minute

// With SHOP_TEST_SERVICE set the test binary is the shop, which saves building another.
func TestMain(m *testing.M) {
	if os.Getenv("SHOP_TEST_SERVICE") == "" {
		m.Run()
		return
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // until the test that started it has ended, however it did
		os.Exit(1)
	}()
	main()
}

// shop is delayd and both services as processes on MySQL. Every callback reaches them twice.
type shop struct {
	*testing.T
	node          *testenv.Node
	delayd        *client.Client
	orders, stock *process
	sale          string
}

type process struct {
	url, dsn, log string
	args          []string
	db            *sql.DB
	cmd           *exec.Cmd
}

// dsnOf turns one of testenv's URLs into the driver's form.
func dsnOf(databaseURL string) string {
	user, location, _ := strings.Cut(strings.TrimPrefix(databaseURL, "mysql://"), "@")
	return user + "@tcp(" + strings.Replace(location, "/", ")/", 1) + "?interpolateParams=true"
}

func openShop(t *testing.T, flash bool, payWithin time.Duration) *shop {
	s := &shop{T: t, sale: rand.Text()}
	s.orders, s.stock = newProcess(t, "orders", dsnOf(testenv.MySQL(t))), newProcess(t, "stock", dsnOf(testenv.MySQL(t)))
	s.node = testenv.Delayd(t, "--store", testenv.MySQL(t), "--outbox", s.orders.dsn, "--outbox", s.stock.dsn)
	var err error
	s.delayd, err = client.New(client.Config{Addresses: []string{s.node.GRPCAddr}, Timeout: patience})
	require.NoError(t, err)
	t.Cleanup(func() { s.delayd.Close() })

	s.orders.args = append(s.orders.args, "--delayd", s.node.GRPCAddr, "--stock", s.stock.url,
		"--pay-within", payWithin.String(), "--remind-after", (payWithin / 2).String())
	// The tests reconcile when they choose to, so that it cannot hide a lost message.
	s.stock.args = append(s.stock.args, "--delayd", s.node.GRPCAddr, "--orders", s.orders.url, "--reconcile-every", "8760h")
	if flash {
		s.stock.args = append(s.stock.args, "--redis", testenv.Redis(t), "--sale", s.sale)
	}
	s.stock.restart(t)
	s.orders.restart(t)
	return s
}

// replica starts another process of the same service, with some flags changed.
func (p *process) replica(t *testing.T, args ...string) *process {
	other := newProcess(t, p.args[0], p.dsn)
	other.args = slices.Concat(p.args, args, []string{"--addr", strings.TrimPrefix(other.url, "http://")})
	other.restart(t)
	return other
}

func newProcess(t *testing.T, name, dsn string) *process {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address := listener.Addr().String()
	listener.Close()
	p := &process{url: "http://" + address, dsn: dsn, log: filepath.Join(t.TempDir(), name)}
	p.db, err = service.OpenDB(t.Context(), p.dsn)
	require.NoError(t, err)
	p.args = []string{name, "--addr", address, "--db", p.dsn, "--callback-url", doubler(t, address)}
	t.Cleanup(func() {
		p.kill()
		p.db.Close()
		log, _ := os.ReadFile(p.log)
		if assert.NotContains(t, string(log), "DATA RACE"); t.Failed() {
			t.Logf("the log of %s ends:\n%s", name, log[max(0, len(log)-3000):])
		}
	})
	return p
}

// doubler returns the URL of a proxy that sends each request twice at once.
func doubler(t *testing.T, address string) string {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 200}
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // if it is cut short, its signature fails
		var copies sync.WaitGroup
		for _, reply := range []http.ResponseWriter{w, httptest.NewRecorder()} {
			request := r.Clone(t.Context())
			request.Body = io.NopCloser(bytes.NewReader(body))
			copies.Go(func() { proxy.ServeHTTP(reply, request) })
		}
		copies.Wait()
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func (p *process) kill() {
	if p.cmd != nil {
		_ = p.cmd.Process.Kill()
		_ = p.cmd.Wait()
	}
}

func (p *process) restart(t *testing.T) {
	p.kill()
	log, err := os.OpenFile(p.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	require.NoError(t, err)
	defer log.Close()
	cmd := exec.Command(os.Args[0], p.args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "SHOP_TEST_SERVICE=1", "SHOP_SECRET=whsec_bmV3LW5ldy1uZXctbmV3LW5ldy1uZXct"), log
	_, err = cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	p.cmd = cmd
	_, err = insist[any](t, http.MethodGet, p.url, nil)
	require.Equal(t, http.StatusNotFound, service.StatusOf(err), err)
}

// insist repeats a request, as a buyer or a payment provider would, until it has a lasting answer.
func insist[Out any](t *testing.T, method, url string, in any) (out Out, err error) {
	wait := 50 * time.Millisecond
	for deadline := time.Now().Add(patience); time.Now().Before(deadline) && t.Context().Err() == nil; wait = min(2*wait, 2*time.Second) {
		out, err = service.Call[Out](t.Context(), method, url, in)
		if status := service.StatusOf(err); err == nil || status != 0 && status != http.StatusServiceUnavailable && status != http.StatusTooEarly {
			break
		}
		time.Sleep(wait)
	}
	return out, err
}

func must[Out any](t *testing.T, method, url string, in any) Out {
	t.Helper()
	out, err := insist[Out](t, method, url, in)
	assert.NoError(t, err, url)
	return out
}

func (s *shop) supply(sku string, total int) {
	must[any](s.T, http.MethodPut, s.stock.url+"/stock/"+sku, stock.Supply{Total: total})
}

func (s *shop) levels() []stock.Level {
	return must[[]stock.Level](s.T, http.MethodGet, s.stock.url+"/stock", nil)
}

func (s *shop) checkOut(user int, items ...contract.Item) orders.Checkout {
	return must[orders.Checkout](s.T, http.MethodPost, s.orders.url+"/checkouts", orders.Cart{Buyer: orders.Buyer{User: int64(user), Device: "phone"}, Items: items})
}

func (s *shop) submit(checkout orders.Checkout) (orders.Order, error) {
	return insist[orders.Order](s.T, http.MethodPost, s.orders.url+"/orders", checkout)
}

func (s *shop) pay(order, payment string) string {
	return must[orders.Payment](s.T, http.MethodPost, s.orders.url+"/orders/"+order+"/payments", orders.Payment{ID: payment}).State
}

func (s *shop) reconcile() stock.Report {
	return must[stock.Report](s.T, http.MethodPost, s.stock.url+"/internal/reconciliations", nil)
}

func (s *shop) count(p *process, from string, args ...any) (n int) {
	assert.NoError(s, p.db.QueryRow(`SELECT COUNT(*) FROM `+from, args...).Scan(&n))
	return n
}

func (s *shop) tasks(state delaydv1.Task_State) []*delaydv1.Task {
	reply, err := delaydv1.NewTaskServiceClient(s.delayd.Conn()).ListTasks(s.Context(), &delaydv1.ListTasksRequest{Queue: "-", State: state, PageSize: 1000})
	if err != nil {
		return []*delaydv1.Task{{LastError: err.Error()}} // the client may still be reconnecting
	}
	// The next reconciliation is always waiting.
	return slices.DeleteFunc(reply.Tasks, func(task *delaydv1.Task) bool { return task.Queue == "stock-reconcile" })
}

// settle waits until no message is on its way. One can lead to another while it
// looks, so it also requires that no callback took effect meanwhile.
func (s *shop) settle(ignoredQueues ...string) {
	s.Helper()
	applied := func() int { return s.count(s.orders, "delayd_inbox") + s.count(s.stock, "delayd_inbox") }
	require.EventuallyWithT(s, func(t *assert.CollectT) {
		before := applied()
		require.Zero(t, s.count(s.orders, "delayd_outbox")+s.count(s.stock, "delayd_outbox"))
		for _, state := range []delaydv1.Task_State{delaydv1.Task_SCHEDULED, delaydv1.Task_RETRYING, delaydv1.Task_RUNNING, delaydv1.Task_RETRYING} {
			for _, task := range s.tasks(state) {
				require.Contains(t, ignoredQueues, task.Queue, fmt.Sprint(task))
			}
		}
		require.Zero(t, s.count(s.orders, "delayd_outbox")+s.count(s.stock, "delayd_outbox"))
		require.Equal(t, before, applied())
	}, patience, 100*time.Millisecond)
}

func inBothModes(t *testing.T, test func(t *testing.T, flash bool)) {
	t.Run("conditional update", func(t *testing.T) { t.Parallel(); test(t, false) })
	t.Run("flash sale", func(t *testing.T) { t.Parallel(); test(t, true) })
}
