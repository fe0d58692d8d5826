package ops_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/credentials"

	"github.com/delayd/delayd/internal/testenv"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// identity is a certificate for 127.0.0.1 that is its own authority.
type identity struct {
	file  string // the certificate and its key
	pair  []tls.Certificate
	roots *x509.CertPool
}

func newIdentity(t *testing.T) identity {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	template.Subject.CommonName = rand.Text()
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	id := identity{save(t, string(text)), []tls.Certificate{{Certificate: [][]byte{cert}, PrivateKey: private}}, x509.NewCertPool()}
	require.True(t, id.roots.AppendCertsFromPEM(text))
	return id
}

func TestTLS(t *testing.T) {
	t.Parallel()
	server, client, target, stranger := newIdentity(t), newIdentity(t), newIdentity(t), newIdentity(t)
	node := testenv.Delayd(t, "--tls-cert", server.file, "--tls-key", server.file, "--tls-client-ca", client.file, "--target-ca", target.file)
	url := "https://" + node.HTTPAddr
	over := func(config *tls.Config) *http.Client {
		return &http.Client{Transport: &http.Transport{TLSClientConfig: config.Clone(), DisableKeepAlives: true}}
	}
	listQueues := func(config *tls.Config) error {
		_, err := delaydv1.NewQueueServiceClient(dial(t, node, credentials.NewTLS(config))).ListQueues(t.Context(), &delaydv1.ListQueuesRequest{})
		return err
	}
	known, anonymous := &tls.Config{RootCAs: server.roots, Certificates: client.pair}, &tls.Config{RootCAs: server.roots}

	t.Run("the API needs a client certificate, and probes do not", func(t *testing.T) {
		require.NoError(t, listQueues(known))
		require.Error(t, listQueues(anonymous))
		status, reply := call(t, over(anonymous), "GET", url+"/v1/queues", "")
		require.Equal(t, http.StatusUnauthorized, status)
		require.Contains(t, reply, "a client certificate is required")
		for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
			status, _ := call(t, over(anonymous), "GET", url+path, "")
			require.Equal(t, http.StatusOK, status, path)
		}
		status, _ = call(t, http.DefaultClient, "GET", node.URL+"/healthz", "")
		require.Equal(t, http.StatusBadRequest, status, "plain text")
	})
	t.Run("another authority's certificate is refused", func(t *testing.T) {
		other := &tls.Config{RootCAs: server.roots, GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return &stranger.pair[0], nil
		}}
		require.Error(t, listQueues(other))
		_, err := over(other).Get(url + "/v1/queues")
		require.Error(t, err)
	})
	t.Run("a target under --target-ca is called", func(t *testing.T) {
		receiver, callbacks := receiver(t)
		receiver.TLS = &tls.Config{Certificates: target.pair}
		receiver.StartTLS()
		call(t, over(known), "PUT", url+"/v1/queues/q", `{"http": {"url": "`+receiver.URL+`"}}`)
		call(t, over(known), "POST", url+"/v1/queues/q/tasks", `{"id": "1", "delay": "0s"}`)
		require.Equal(t, "1", next(t, callbacks).Get("Delayd-Task-Id"))
	})
	t.Run("a renewed certificate is served without a restart", func(t *testing.T) {
		renewed := newIdentity(t)
		require.NoError(t, os.Rename(renewed.file, server.file))
		require.Eventually(t, func() bool {
			return listQueues(&tls.Config{RootCAs: renewed.roots, Certificates: client.pair}) == nil
		}, patience, often)
	})
}
