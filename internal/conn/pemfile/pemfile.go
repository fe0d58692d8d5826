// Package pemfile reads the certificates and keys that flags and URL options name.
package pemfile

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// AddAuthorities adds a file's certificates to pool.
func AddAuthorities(pool *x509.CertPool, file string) error {
	text, err := read(file)
	if err == nil && !pool.AppendCertsFromPEM(text) {
		return fmt.Errorf(`%s holds no certificate; give a PEM file, with "-----BEGIN CERTIFICATE-----" in it`, file)
	}
	return err
}

// KeyPair reads a certificate, with its chain, and its key. The two may share a file.
func KeyPair(certFile, keyFile string) (tls.Certificate, error) {
	cert, err := read(certFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := read(keyFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(cert, key)
}

// read takes a file as Windows saves it too: with a byte order mark, in UTF-8 or UTF-16.
func read(file string) ([]byte, error) {
	saved, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	// A bundle made of such files has a mark before each part, which would hide that part.
	return bytes.ReplaceAll(text, []byte("\uFEFF"), []byte("\n")), err
}
