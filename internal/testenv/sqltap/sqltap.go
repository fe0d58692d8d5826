// Package sqltap stands on loopback between delayd and a real MySQL or MariaDB,
// and sees each statement. With it a test can step the store's clock, or act
// just before a statement, on any build of delayd. It cannot see through TLS.
package sqltap

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"
)

// Tap forwards to one server.
type Tap struct {
	Addr string

	listener net.Listener
	offset   atomic.Int64
	before   atomic.Pointer[func(string) bool]
}

// Start listens on a free port, and forwards to the server at a host and port.
func Start(server string) (*Tap, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	t := &Tap{Addr: listener.Addr().String(), listener: listener}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go t.serve(client, server)
		}
	}()
	return t, nil
}

// Close stops listening. A connection ends when its client or its server does.
func (t *Tap) Close() { t.listener.Close() }

// SetClock puts the store's clock ahead of the real time by offset, or behind
// it, for every later statement that reads the clock as delayd does. Zero corrects it.
func (t *Tap) SetClock(offset time.Duration) { t.offset.Store(int64(offset)) }

// Before has each later statement wait for a call of pass. If that returns
// false, the connection is closed and the server never sees the statement.
func (t *Tap) Before(pass func(statement string) bool) { t.before.Store(&pass) }

const (
	headerSize = 4 // three bytes of length, and the packet's number in its exchange
	comQuery   = 3
	// readsClock ends dburl's NowSQL. The default of an outbox's column differs, so no table keeps an offset.
	readsClock = "UTC_TIMESTAMP(6)) DIV 1000"
)

func (t *Tap) serve(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		defer client.Close()
		_, _ = io.Copy(client, server) // however it ends, the connection is over
	}()
	for {
		header := make([]byte, headerSize)
		if _, err := io.ReadFull(client, header); err != nil {
			return
		}
		body := make([]byte, int(header[0])|int(header[1])<<8|int(header[2])<<16)
		if _, err := io.ReadFull(client, body); err != nil {
			return
		}
		if header[3] == 0 && len(body) > 0 && body[0] == comQuery {
			if pass := t.before.Load(); pass != nil && !(*pass)(string(body[1:])) {
				return
			}
			body = t.shiftClock(body)
			header[0], header[1], header[2] = byte(len(body)), byte(len(body)>>8), byte(len(body)>>16)
		}
		if _, err := (&net.Buffers{header, body}).WriteTo(server); err != nil {
			return
		}
	}
}

func (t *Tap) shiftClock(query []byte) []byte {
	offset := time.Duration(t.offset.Load())
	if offset == 0 {
		return query
	}
	shifted := fmt.Appendf(nil, "UTC_TIMESTAMP(6) + INTERVAL %d MICROSECOND) DIV 1000", offset.Microseconds())
	return bytes.ReplaceAll(query, []byte(readsClock), shifted)
}
