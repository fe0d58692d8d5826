package target_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/target"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv"
)

// authority signs certificates for 127.0.0.1 and mq.test.
type authority struct {
	tls.Certificate
	pool *x509.CertPool
}

func newAuthority(t *testing.T) authority {
	a := authority{issue(t, nil), x509.NewCertPool()}
	a.pool.AddCert(a.Leaf)
	return a
}

// issue makes an authority's own certificate if by is nil.
func issue(t *testing.T, by *authority) tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: by == nil, BasicConstraintsValid: true,
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, DNSNames: []string{"mq.test"},
	}
	template.Subject.CommonName = rand.Text()
	signer := tls.Certificate{Leaf: template, PrivateKey: key}
	if by != nil {
		signer = by.Certificate
	}
	der, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	require.NoError(t, err)
	leaf, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}

func savePEM(t *testing.T, kind string, der []byte) string {
	file := filepath.Join(t.TempDir(), "file.pem")
	require.NoError(t, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
	return file
}

func showing(certificate tls.Certificate, roots authority) target.Factory {
	return target.Factory{Roots: roots.pool, Certificate: func() *tls.Certificate { return &certificate }}
}

func TestAClientCertificateIsShownToReceiversThatTrustItsAuthority(t *testing.T) {
	ours, other := newAuthority(t), newAuthority(t)
	config := func(trusted authority, demand tls.ClientAuthType) *tls.Config {
		return &tls.Config{Certificates: []tls.Certificate{issue(t, &ours)}, ClientCAs: trusted.pool, ClientAuth: demand}
	}
	https := func(config *tls.Config) queue.Settings {
		receiver := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		receiver.TLS = config
		receiver.StartTLS()
		t.Cleanup(receiver.Close)
		return queue.Settings{HTTP: &queue.HTTPTarget{URL: receiver.URL}}
	}
	answers := func(factory target.Factory, settings queue.Settings) bool {
		return !sendMessage(signedTarget(t, factory, settings), newMessage("")).Unavailable
	}
	known, anonymous := showing(issue(t, &ours), ours), target.Factory{Roots: ours.pool}
	strict := config(ours, tls.RequireAndVerifyClientCert)
	_, port := startReplica(t, "127.0.0.1", "0", grpc.Creds(credentials.NewTLS(strict)))
	for _, settings := range []queue.Settings{https(strict), {GRPC: &queue.GRPCTarget{Address: "127.0.0.1:" + port, TLS: true}}} {
		assert.True(t, answers(known, settings))
		assert.False(t, answers(anonymous, settings))
	}
	assert.True(t, answers(known, https(config(other, tls.VerifyClientCertIfGiven))))
}

func TestABrokerThatDemandsACertificate(t *testing.T) {
	t.Parallel()
	ours := newAuthority(t)
	server, address := issue(t, &ours), "127.0.0.1:"+testenv.FreePort(t)
	key, err := x509.MarshalPKCS8PrivateKey(server.PrivateKey)
	require.NoError(t, err)
	broker := testenv.StartRabbitMQ(t, "listeners.ssl.1 = "+address, "ssl_options.verify = verify_peer", "ssl_options.fail_if_no_peer_cert = true",
		"ssl_options.cacertfile = "+savePEM(t, "CERTIFICATE", ours.Leaf.Raw),
		"ssl_options.certfile = "+savePEM(t, "CERTIFICATE", server.Leaf.Raw), "ssl_options.keyfile = "+savePEM(t, "PRIVATE KEY", key))
	publisher := func(factory target.Factory, options string) task.Target {
		url := "amqps://guest:guest@" + address + "/?" + options
		return signedTarget(t, factory, queue.Settings{AMQP: &queue.AMQPTarget{URL: url, RoutingKey: "nowhere"}})
	}
	const reached = "unroutable"
	var log bytes.Buffer
	known := showing(issue(t, &ours), ours)
	known.Log = slog.New(slog.NewTextHandler(&log, nil))

	assert.Contains(t, sendMessage(publisher(known, "server_name_indication=mq.test"), newMessage("")).Error, reached)
	assert.Contains(t, sendMessage(publisher(known, "server_name_indication=other.test"), newMessage("")).Error, "not other.test")
	assert.True(t, sendMessage(publisher(target.Factory{Roots: ours.pool}, ""), newMessage("")).Unavailable)
	assert.Empty(t, log.String())

	t.Run("a stored URL that names a file keeps working, with a warning", func(t *testing.T) {
		assert.Contains(t, sendMessage(publisher(known, "cacertfile="+filepath.Join(t.TempDir(), "absent")), newMessage("")).Error, reached)
		assert.Regexp(t, "WARN.*cacertfile.*--target-ca", log.String())
	})
	t.Run("an alarm is named", func(t *testing.T) {
		require.NoError(t, broker.Rabbitmqctl("set_disk_free_limit", "1000000GB"))
		to := publisher(known, "")
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			want := task.Report{Result: task.Failed, Unavailable: true, Error: "an alarm has the broker blocking publishers: low on disk"}
			assert.Equal(c, want, sendWithin(time.Second, to, newMessage("")))
		}, time.Minute, 50*time.Millisecond)
	})
}
