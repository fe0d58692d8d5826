package server

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/delayd/delayd/internal/conn/pemfile"
)

// rereadCertificate is how soon a renewed certificate is served.
const rereadCertificate = time.Second

// NewTLS returns the listeners' TLS settings, or nil if no file is named.
func NewTLS(certFile, keyFile, clientCAFile string, log *slog.Logger) (*tls.Config, error) {
	if certFile == "" && keyFile == "" && clientCAFile == "" {
		return nil, nil
	}
	if certFile == "" || keyFile == "" {
		return nil, errors.New("--tls-cert and --tls-key: TLS needs both; give the PEM files of the certificate and its key")
	}
	var current atomic.Pointer[tls.Certificate]
	load := func() error {
		pair, err := pemfile.KeyPair(certFile, keyFile)
		if err == nil {
			current.Store(&pair)
		}
		return err
	}
	if err := load(); err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	reread, complain := &rate.Sometimes{Interval: rereadCertificate}, &rate.Sometimes{Interval: time.Minute}
	config := &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		reread.Do(func() {
			if err := load(); err != nil {
				complain.Do(func() { log.Error("the TLS certificate is broken; the previous one stays in use", "error", err) })
			}
		})
		return current.Load(), nil
	}}
	if clientCAFile != "" {
		config.ClientCAs, config.ClientAuth = x509.NewCertPool(), tls.RequireAndVerifyClientCert
		if err := pemfile.AddAuthorities(config.ClientCAs, clientCAFile); err != nil {
			return nil, fmt.Errorf("--tls-client-ca: %w", err)
		}
	}
	return config, nil
}

// forHTTP lets a caller with no certificate through the handshake, since a
// kubelet's probe has none. admitREST then keeps it from the API.
func forHTTP(config *tls.Config) *tls.Config {
	config = config.Clone()
	if config != nil && config.ClientCAs != nil {
		config.ClientAuth = tls.VerifyClientCertIfGiven
	}
	return config
}

// TargetRoots returns the system's authorities and those in a file, or nil if no file is named.
func TargetRoots(file string) (*x509.CertPool, error) {
	if file == "" {
		return nil, nil
	}
	roots, err := x509.SystemCertPool()
	if err == nil {
		err = pemfile.AddAuthorities(roots, file)
	}
	if err != nil {
		return nil, fmt.Errorf("--target-ca: %w", err)
	}
	return roots, nil
}
