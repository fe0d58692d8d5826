package service_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/internal/testenv"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// balancer is one address for several nodes. Like a Kubernetes Service, it leaves open connections where they are.
type balancer struct {
	addr string
	next atomic.Value // the address that new connections go to
}

func newBalancer(t *testing.T, first string) *balancer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	b := &balancer{addr: listener.Addr().String()}
	b.next.Store(first)
	pump := func(to, from net.Conn) {
		defer to.Close()
		_, _ = io.Copy(to, from)
	}
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			if node, err := net.Dial("tcp", b.next.Load().(string)); err != nil {
				caller.Close()
			} else {
				go pump(node, caller)
				go pump(caller, node)
			}
		}
	}()
	return b
}

func TestCallersBehindOneAddressLeaveANodeThatHasFailed(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"frozen", "cut off from its store"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			store := testenv.MySQL(t)
			tap, tapped := testenv.Tap(t, store)
			failing, healthy := start(t, tapped), start(t, store)
			forGo, forCommand := newQueue(t, healthy, ""), newQueue(t, healthy, "")
			forGo.pull(`"timeout": "10s"`)
			forCommand.pull(`"timeout": "10s"`)
			grpcAddr, httpAddr := newBalancer(t, failing.GRPCAddr), newBalancer(t, failing.HTTPAddr)
			connect := func() *client.Client {
				c, err := client.New(client.Config{Addresses: []string{grpcAddr.addr}})
				require.NoError(t, err)
				t.Cleanup(func() { c.Close() })
				return c
			}
			caller := connect()
			goWork(t, connect(), forGo.name, func(context.Context, *delaydv1.Task) error { return nil }, client.WorkOptions{})
			startWork(forCommand, "--server", httpAddr.addr, "--request-timeout", "6s", "--", "true")
			fireBoth := func(id string) {
				for _, q := range []*queue{forGo, forCommand} {
					_, err := caller.Schedule(t.Context(), q.name, id, 0, nil)
					require.NoError(t, err)
				}
				forGo.awaitState(id, "SUCCEEDED")
				forCommand.awaitState(id, "SUCCEEDED")
			}
			fireBoth("before")

			grpcAddr.next.Store(healthy.GRPCAddr)
			httpAddr.next.Store(healthy.HTTPAddr)
			if fault == "frozen" {
				require.NoError(t, failing.Signal(syscall.SIGSTOP))
			} else {
				tap.Before(func(string) bool { return false })
			}
			fireBoth("after")
		})
	}
}

func TestAnImportBehindOneAddressLeavesANodeThatHasLostItsStore(t *testing.T) {
	t.Parallel()
	store := testenv.MySQL(t)
	tap, tapped := testenv.Tap(t, store)
	failing, q := start(t, tapped), newQueue(t, start(t, store), "")
	address := newBalancer(t, failing.HTTPAddr)
	var lost atomic.Bool
	tap.Before(func(statement string) bool {
		if strings.Contains(statement, "order-1") {
			address.next.Store(q.HTTPAddr)
			lost.Store(true)
		}
		return !lost.Load()
	})
	cmd := exec.CommandContext(t.Context(), testenv.Build(t, "./cmd/delayd"), "task", "import", q.name, "-", "--server", address.addr)
	cmd.Stdin = strings.NewReader(fmt.Sprintf("id,due_at\norder-1,%s\n", time.Now().Add(time.Hour).Format(time.RFC3339)))
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, string(out))
	assert.True(t, lost.Load())
	q.ok("GET /tasks/order-1", "")
}
