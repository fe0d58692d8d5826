package target_test

import (
	"crypto/tls"
	"net"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/target"
	"github.com/delayd/delayd/internal/testenv"
)

func TestATargetIsUnreachableWhenNoConnectionIsMade(t *testing.T) {
	untrusted := httptest.NewTLSServer(nil)
	defer untrusted.Close()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()

	for trouble, address := range map[string]string{
		"refused":                  "127.0.0.1:" + testenv.FreePort(t),
		"an untrusted certificate": untrusted.Listener.Addr().String(),
		"a handshake that hangs":   silent.Addr().String(),
	} {
		for kind, settings := range map[string]queue.Settings{
			"HTTP": {HTTP: &queue.HTTPTarget{URL: "https://" + address}},
			"gRPC": {GRPC: &queue.GRPCTarget{Address: address, TLS: true}},
			"AMQP": {AMQP: &queue.AMQPTarget{URL: "amqps://" + address}},
		} {
			report := sendWithin(200*time.Millisecond, signedTarget(t, target.Factory{}, settings), newMessage(""))
			assert.True(t, report.Unavailable && report.Unreachable, "%s, %s: %+v", kind, trouble, report)
		}
	}
}

func TestAReceiverThatRefusesTheClientsCertificateIsUnreachable(t *testing.T) {
	ours := newAuthority(t)
	receiver := httptest.NewUnstartedServer(nil)
	receiver.TLS = &tls.Config{Certificates: []tls.Certificate{issue(t, &ours)}, ClientAuth: tls.RequireAnyClientCert}
	receiver.StartTLS()
	defer receiver.Close()
	to := signedTarget(t, target.Factory{Roots: ours.pool}, queue.Settings{HTTP: &queue.HTTPTarget{URL: receiver.URL}})
	// Now and then the write fails before the alert is read.
	require.Eventually(t, func() bool { return sendMessage(to, newMessage("")).Unreachable }, time.Minute, time.Millisecond)
}
