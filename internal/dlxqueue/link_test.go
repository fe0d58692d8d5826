package dlxqueue

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
)

func TestTheURLsPEMFilesMayHaveAByteOrderMark(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // for its certificate
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "both.pem")
	text := "\uFEFF" + string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})) +
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))

	// TLS ends in front of the shared broker, as it does at a load balancer.
	broker, err := url.Parse(testenv.RabbitMQ(t))
	require.NoError(t, err)
	front, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: lender.TLS.Certificates, ClientAuth: tls.RequireAnyClientCert})
	require.NoError(t, err)
	defer front.Close()
	far, err := net.Dial("tcp", broker.Host)
	require.NoError(t, err)
	defer far.Close()
	go func() {
		if near, err := front.Accept(); err == nil {
			defer near.Close()
			go func() { _, _ = io.Copy(near, far) }()
			_, _ = io.Copy(far, near)
		}
	}()

	broker.Scheme, broker.Host = "amqps", front.Addr().String()
	broker.RawQuery = url.Values{"cacertfile": {file}, "certfile": {file}, "keyfile": {file}}.Encode()
	l, err := dialNode(t.Context(), broker, "test")
	require.NoError(t, err)
	l.close()
}
