package target_test

import (
	"context"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/dns/dnsmessage"
	"google.golang.org/grpc"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/target"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// TestMain sends every name but those under direct.test through a proxy. net/http
// reads the variables once, so the programs that tests start need not see them.
func TestMain(m *testing.M) {
	proxy := httptest.NewServer(http.HandlerFunc(tunnel))
	defer proxy.Close()
	variables := map[string]string{"HTTPS_PROXY": proxy.URL, "NO_PROXY": ".direct.test"}
	swap := func() {
		for name, value := range variables {
			variables[name] = os.Getenv(name)
			_ = os.Setenv(name, value)
		}
	}
	swap()
	_, _ = http.ProxyFromEnvironment(&http.Request{URL: &url.URL{}})
	swap()
	m.Run()
}

// tunnel is a proxy that knows one name.
func tunnel(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodConnect || r.URL.Hostname() != "stock.proxied.test" {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	far, err := net.Dial("tcp", "127.0.0.1:"+r.URL.Port())
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	near, _, _ := http.NewResponseController(w).Hijack()
	_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
	go func() { _, _ = io.Copy(far, near); far.Close() }()
	_, _ = io.Copy(near, far)
	near.Close()
}

// zone is a DNS server that gives every name the same addresses, by their last bytes in 127.0.0.x.
type zone struct{ hosts atomic.Value }

func (z *zone) set(hosts ...byte) { z.hosts.Store(hosts) }

func (z *zone) start(t *testing.T) *net.Resolver {
	z.set()
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { socket.Close() })
	go func() {
		for packet := make([]byte, 1500); ; {
			n, from, err := socket.ReadFrom(packet)
			if err != nil {
				return
			}
			_, _ = socket.WriteTo(z.answer(t, packet[:n]), from)
		}
	}()
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("udp", socket.LocalAddr().String())
	}}
}

func (z *zone) answer(t *testing.T, query []byte) []byte {
	var m dnsmessage.Message
	assert.NoError(t, m.Unpack(query))
	m.Response, m.Authoritative = true, true
	for _, host := range z.hosts.Load().([]byte) {
		if q := m.Questions[0]; q.Type == dnsmessage.TypeA {
			m.Answers = append(m.Answers, dnsmessage.Resource{
				Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}, Body: &dnsmessage.AResource{A: [4]byte{127, 0, 0, host}},
			})
		}
	}
	reply, err := m.Pack()
	assert.NoError(t, err)
	return reply
}

// replica answers with its address.
type replica struct {
	delaydv1.UnimplementedCallbackServiceServer
	ip string
}

func (r replica) Deliver(context.Context, *delaydv1.DeliverRequest) (*delaydv1.DeliverResponse, error) {
	return &delaydv1.DeliverResponse{Verdict: &delaydv1.DeliverResponse_Never{Never: r.ip}}, nil
}

func startReplica(t *testing.T, ip, port string, options ...grpc.ServerOption) (_ *grpc.Server, boundPort string) {
	listener, err := net.Listen("tcp", net.JoinHostPort(ip, port))
	require.NoError(t, err)
	server := grpc.NewServer(options...)
	delaydv1.RegisterCallbackServiceServer(server, replica{ip: ip})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	_, port, _ = net.SplitHostPort(listener.Addr().String())
	return server, port
}

func TestGRPCFollowsANameToAllItsAddresses(t *testing.T) {
	t.Parallel()
	var names zone
	first, port := startReplica(t, "127.0.0.1", "0")
	second, _ := startReplica(t, "127.0.0.2", port)
	startReplica(t, "127.0.0.3", port)
	to := signedTarget(t, target.Factory{Resolver: names.start(t)}, queue.Settings{GRPC: &queue.GRPCTarget{Address: "stock.direct.test:" + port}})
	awaitAnswersFrom := func(want ...string) {
		t.Helper()
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			answered := map[string]bool{}
			for range 6 {
				answered[sendMessage(to, newMessage("")).Reply] = true
			}
			assert.Equal(c, want, slices.Sorted(maps.Keys(answered)))
		}, 20*time.Second, 50*time.Millisecond) // gRPC's own resolver would take 30 s
	}

	unknown := sendMessage(to, newMessage(""))
	assert.True(t, unknown.Unavailable && unknown.Unreachable)
	assert.Contains(t, unknown.Reply, "no such host")
	names.set(1)
	awaitAnswersFrom("127.0.0.1")
	names.set(1, 2)
	awaitAnswersFrom("127.0.0.1", "127.0.0.2")
	first.Stop()
	awaitAnswersFrom("127.0.0.2")
	second.Stop()
	names.set(3)
	awaitAnswersFrom("127.0.0.3")
}

func TestGRPCLeavesANameToTheProxy(t *testing.T) {
	var names zone
	_, port := startReplica(t, "127.0.0.1", "0")
	to := signedTarget(t, target.Factory{Resolver: names.start(t)}, queue.Settings{GRPC: &queue.GRPCTarget{Address: "stock.proxied.test:" + port}})
	report := sendMessage(to, newMessage(""))
	assert.Equal(t, []any{task.Refused, "127.0.0.1"}, []any{report.Result, report.Reply})
}
