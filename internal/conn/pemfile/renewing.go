package pemfile

import (
	"crypto/tls"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// rereadEvery is how soon a renewed certificate is used.
const rereadEvery = time.Second

// Renewing reads a key pair, and returns a function that gives the latest good one in the
// files. While they are broken, that function calls complain, at most once a minute.
func Renewing(certFile, keyFile string, complain func(error)) (func() *tls.Certificate, error) {
	first, err := KeyPair(certFile, keyFile)
	if err != nil {
		return nil, err
	}
	var current atomic.Pointer[tls.Certificate]
	current.Store(&first)
	reread, complaint := &rate.Sometimes{Interval: rereadEvery}, &rate.Sometimes{Interval: time.Minute}
	return func() *tls.Certificate {
		reread.Do(func() {
			pair, err := KeyPair(certFile, keyFile)
			if err != nil {
				complaint.Do(func() { complain(err) })
				return
			}
			current.Store(&pair)
		})
		return current.Load()
	}, nil
}
