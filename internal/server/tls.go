package server

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"

	"github.com/delayd/delayd/internal/conn/pemfile"
)

// NewTLS returns the listeners' TLS settings, or nil if no file is named.
func NewTLS(certFile, keyFile, clientCAFile string, log *slog.Logger) (*tls.Config, error) {
	if certFile == "" && keyFile == "" && clientCAFile == "" {
		return nil, nil
	}
	current, err := renewing("--tls-cert and --tls-key", certFile, keyFile, log)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		return current(), nil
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

// TargetCertificate returns the source of the certificate that receivers are shown, or nil if no file is named.
func TargetCertificate(certFile, keyFile string, log *slog.Logger) (func() *tls.Certificate, error) {
	if certFile == "" && keyFile == "" {
		return nil, nil
	}
	return renewing("--target-cert and --target-key", certFile, keyFile, log)
}

func renewing(flags, certFile, keyFile string, log *slog.Logger) (func() *tls.Certificate, error) {
	if certFile == "" || keyFile == "" {
		return nil, fmt.Errorf("%s: TLS needs both; give the PEM files of the certificate and its key", flags)
	}
	current, err := pemfile.Renewing(certFile, keyFile, func(err error) {
		log.Error("the TLS certificate is broken; the previous one stays in use", "flags", flags, "error", err)
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flags, err)
	}
	return current, nil
}
