package console_test

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/outbox"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
	"github.com/delayd/delayd/test/drill/proxy"
)

// behindProxy returns a database's URL by way of a proxy that the test can cut.
func behindProxy(t *testing.T, database string) (string, *proxy.Proxy) {
	t.Helper()
	u, err := url.Parse(database)
	require.NoError(t, err)
	p, err := proxy.Start(u.Host)
	require.NoError(t, err)
	t.Cleanup(p.Close)
	u.Host = p.Addr
	return u.String(), p
}

func TestOutagesAreToldInWords(t *testing.T) {
	store, link := behindProxy(t, testenv.MySQL(t))
	d, b := start(t, "--store", store)
	d.queue("orders", accept)
	d.schedule("orders", `{"id": "order-1", "delay": "1h"}`)
	b.open("#/queues/orders/tasks/order-1")
	b.click("Cancel")

	link.Set(proxy.Cut)
	b.see("delayd cannot reach its database", "out of date", "Timeline")
	b.click("Cancel task")
	assert.Contains(t, b.text("dialog .notice"), "delayd cannot reach its database")
	link.Set(proxy.Pass)
	b.waitFor(`!document.querySelector("#stale .notice")`)
	// Writes may come back a moment after reads, so the dialog is confirmed until it goes.
	b.waitFor(settled + `![...document.querySelectorAll("dialog .primary")].map((e) => e.click()).length`)
	b.see("order-1 Cancelled")

	d.Kill()
	b.open("#/")
	b.see("delayd is not answering")
	require.NoError(t, d.Start())
	b.see("Waiting 0")
}

func TestOutboxes(t *testing.T) {
	database := testenv.MariaDB(t)
	shop := testenv.OpenApplication(t, database, outbox.MySQLSchema, "")
	_, err := shop.Exec("INSERT INTO delayd_outbox (op, queue, task_id, delay_ms) VALUES ('schedule', 'ordres', 'order-1', 1)")
	require.NoError(t, err)
	proxied, link := behindProxy(t, database)
	d, b := start(t, "--outbox", proxied)
	b.see("An outbox has 1 refused row")
	b.click("See the outboxes")
	b.see("Refused rows 1", "order-1 row 1 · schedule · ordres", `there is no queue "ordres"`)
	assert.Regexp(t, `^Lag\d.*s$`, b.text("dl div"))
	b.checkLooks("outboxes")
	address, err := url.Parse(proxied)
	require.NoError(t, err)
	password, _ := address.User.Password()
	retry := exec.CommandContext(t.Context(), "sh", "-c", b.text("main pre"))
	retry.Env = []string{"PATH=" + filepath.Dir(d.Program), "DB_PASSWORD=" + password}
	out, err := retry.CombinedOutput()
	require.NoError(t, err, string(out))
	assert.Contains(t, string(out), "1 to be tried again", "the page's command works as it is written")
	link.Set(proxy.Cut)
	b.see("It is not being relayed", "Refused rows unknown")
}

func TestOverTLS(t *testing.T) {
	t.Parallel()
	issuer := httptest.NewTLSServer(http.NotFoundHandler()) // for its certificate, and a client that trusts it
	defer issuer.Close()
	key, err := x509.MarshalPKCS8PrivateKey(issuer.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "tls.pem")
	require.NoError(t, os.WriteFile(file, append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))
	d := node(t, "--tls-cert", file, "--tls-key", file, "--admin-token", adminToken)
	d.URL, d.client, d.token = "https://"+d.HTTPAddr, issuer.Client(), adminToken
	d.queue("orders", accept)

	trusted := sha256.Sum256(issuer.Certificate().RawSubjectPublicKeyInfo)
	b := newBrowser(t, d.URL, chromedp.Flag("ignore-certificate-errors-spki-list", base64.StdEncoding.EncodeToString(trusted[:])))
	b.fill("token", adminToken)
	b.click("Continue")
	b.click("orders")
	b.see("admin · admin", "curl 'https://"+d.HTTPAddr)
	b.tryQueue("Attempt 1 succeeded")
}

// tryQueue schedules a task from a queue's page, and waits to read what became of it.
func (b *browser) tryQueue(outcome string) {
	b.t.Helper()
	b.click("New task")
	b.fill("when", "now")
	b.fill("payload", `"hello"`)
	b.click("Schedule task")
	b.see(outcome)
}

type grpcReceiver struct {
	delaydv1.UnimplementedCallbackServiceServer
	payloads chan string
}

func (r grpcReceiver) Deliver(_ context.Context, request *delaydv1.DeliverRequest) (*delaydv1.DeliverResponse, error) {
	r.payloads <- string(request.Payload)
	return &delaydv1.DeliverResponse{}, nil
}

func TestCreatingEachKindOfQueue(t *testing.T) {
	broker := testenv.RabbitMQ(t)
	d, b := start(t)
	create := func(kind string, fields ...string) {
		b.open("#/new")
		b.fill("name", strings.ToLower(strings.Fields(kind)[0]))
		b.click(kind)
		for i := 0; i < len(fields); i += 2 {
			b.fill(fields[i], fields[i+1])
		}
		b.click("Create queue")
	}

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server, receiver := grpc.NewServer(), grpcReceiver{payloads: make(chan string, 8)}
	delaydv1.RegisterCallbackServiceServer(server, receiver)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	create("gRPC", "grpc.address", listener.Addr().String())
	b.tryQueue("Attempt 1 succeeded")
	assert.Equal(t, `"hello"`, <-receiver.payloads)

	connection, err := amqp.Dial(broker)
	require.NoError(t, err)
	defer connection.Close()
	channel, err := connection.Channel()
	require.NoError(t, err)
	inbox, err := channel.QueueDeclare("", false, true, true, false, nil)
	require.NoError(t, err)
	create("AMQP", "amqp.url", broker)
	b.complaint("amqp.exchange", "needs an exchange, or a “Routing key”")
	b.fill("amqp.routing_key", inbox.Name)
	b.click("Create queue")
	b.tryQueue(" succeeded")
	message, _, err := channel.Get(inbox.Name, true)
	require.NoError(t, err)
	assert.Equal(t, `"hello"`, string(message.Body))

	create("Workers pull", "timeout", "30m")
	b.tryQueue("It waits for a worker to ask")
	assert.Len(t, d.call(http.MethodPost, "workers/tasks:lease", `{"wait": "30s"}`)["leases"], 1)
	b.see("Attempt 1 is under way")
	b.open("#/")
	b.see("Running 1 being attempted now")
}
