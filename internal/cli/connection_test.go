package cli

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
)

func TestAWrongAddressNamesItsMend(t *testing.T) {
	node := testenv.Delayd(t)
	user{t, node.HTTPAddr}.run("queue list")
	user{t, node.URL + "/"}.run("queue list")
	user{t, node.GRPCAddr}.fails("not that of its gRPC port", "queue list")
	user{t, "https://" + node.HTTPAddr}.fails("start --server with http://", "queue list")
	user{t, "grpc://" + node.GRPCAddr}.fails("must be an http:// or https:// URL", "queue list")
	node.Kill()
	user{t, node.URL}.fails("start it with `delayd serve`", "queue list")
}

func TestTLS(t *testing.T) {
	u := user{T: t}
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	cert := u.file(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})))
	key := u.file(string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})))
	node := testenv.Delayd(t, "--tls-cert", cert, "--tls-key", key, "--tls-client-ca", cert)

	u.server = "https://" + node.HTTPAddr
	assert.JSONEq(t, `{"queues": []}`, u.run("queue list --json", "--ca-cert", cert, "--client-cert", cert, "--client-key", key))
	u.fails("give its authority as --ca-cert", "queue list")
	u.fails("--client-cert", "queue list", "--ca-cert", cert)
	u.fails("holds no certificate", "queue list", "--ca-cert", key)
	u.fails("give both", "queue list", "--client-cert", cert)
	u.server = node.URL
	u.fails("start --server with https://", "queue list")
	u.fails("would not use the certificates", "queue list", "--ca-cert", cert)
}
