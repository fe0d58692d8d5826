package dburl

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/delayd/delayd/internal/conn/pemfile"
)

// takeTLS translates the TLS options of MySQL's own clients: into
// the driver's tls option or, where that cannot say it, into a configuration.
func takeTLS(options url.Values, addresses string, isJDBC bool) (*tls.Config, error) {
	mode := take(options, "ssl-mode", "ssl_mode", "sslmode", "sslMode", "ssl")
	caFile := take(options, "ssl-ca", "ssl_ca", "sslrootcert")
	certFile, keyFile := take(options, "ssl-cert", "ssl_cert"), take(options, "ssl-key", "ssl_key")

	first, _, _ := strings.Cut(addresses, ",")
	config := &tls.Config{}
	config.ServerName, _, _ = net.SplitHostPort(first)
	if caFile != "" {
		config.RootCAs = x509.NewCertPool()
		if err := pemfile.AddAuthorities(config.RootCAs, caFile); err != nil {
			return nil, fmt.Errorf("ssl-ca: %w", err)
		}
	}
	if certFile != "" || keyFile != "" {
		pair, err := pemfile.KeyPair(certFile, keyFile)
		if err != nil {
			return nil, fmt.Errorf("ssl-cert and ssl-key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}

	if isJDBC && mode+caFile+certFile == "" && !options.Has("tls") {
		mode = "PREFERRED" // as in Connector/J
	}
	switch strings.ReplaceAll(strings.ToUpper(mode), "-", "_") {
	case "":
		if caFile == "" && certFile == "" {
			return nil, nil
		}
	case "DISABLED", "DISABLE", "FALSE":
		return nil, nil
	case "PREFERRED", "PREFER":
		options.Set("tls", "preferred")
		return nil, nil
	case "REQUIRED", "REQUIRE", "TRUE", "TRUST":
		config.InsecureSkipVerify = true // encrypted but unverified, as in MySQL's clients
		if caFile != "" {
			config.VerifyConnection = verifyChain(config.RootCAs)
		}
	case "VERIFY_CA":
		config.InsecureSkipVerify, config.VerifyConnection = true, verifyChain(config.RootCAs)
	case "VERIFY_IDENTITY", "VERIFY_FULL":
	default:
		return nil, fmt.Errorf("ssl-mode: %q is unknown; use DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY", mode)
	}
	return config, nil
}

// verifyChain checks who signed the server's certificate, but not the name in it.
func verifyChain(roots *x509.CertPool) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
		for _, cert := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(cert)
		}
		_, err := state.PeerCertificates[0].Verify(options)
		return err
	}
}
