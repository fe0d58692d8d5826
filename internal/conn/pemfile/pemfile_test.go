package pemfile

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFileLoadsHoweverItWasSaved(t *testing.T) {
	server := httptest.NewTLSServer(nil) // for its certificate
	server.Close()
	der, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	cert := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	want := x509.NewCertPool()
	want.AddCert(server.Certificate())

	file := filepath.Join(t.TempDir(), "both.pem")
	for name, text := range map[string]string{
		"plain":                   cert + key,
		"a mark and CRLF":         "\uFEFF" + strings.ReplaceAll(cert+key, "\n", "\r\n"),
		"two marked files joined": "\uFEFF" + strings.TrimSpace(key) + "\uFEFF" + cert,
		"UTF-16":                  "\xff\xfe" + strings.Join(strings.Split(cert+key, ""), "\x00") + "\x00",
	} {
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
		pool := x509.NewCertPool()
		require.NoError(t, AddAuthorities(pool, file), name)
		assert.True(t, want.Equal(pool), name)
		pair, err := KeyPair(file, file)
		require.NoError(t, err, name)
		assert.Equal(t, server.Certificate().Raw, pair.Leaf.Raw, name)
	}

	require.NoError(t, os.WriteFile(file, []byte(key), 0o600))
	assert.ErrorContains(t, AddAuthorities(x509.NewCertPool(), file), "both.pem holds no certificate")
}
