package tally

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"
)

// A payload is JSON of 200 bytes that carries its task's number at a fixed place.
const (
	payloadSize  = 200
	payloadStart = `{"order":"`
	numberWidth  = 12
)

var payloadEnd = `","note":"` + strings.Repeat("0123456789", 20)[:payloadSize-len(payloadStart)-numberWidth-12] + `"}`

// Payload returns the payload of a numbered task.
func Payload(number int64) []byte {
	return fmt.Appendf(make([]byte, 0, payloadSize), "%s%0*d%s", payloadStart, numberWidth, number, payloadEnd)
}

func numberOf(payload []byte) (int64, error) {
	if len(payload) != payloadSize || !bytes.HasPrefix(payload, []byte(payloadStart)) || string(payload[len(payloadStart)+numberWidth:]) != payloadEnd {
		return 0, errors.New("the payload is damaged")
	}
	return strconv.ParseInt(string(payload[len(payloadStart):][:numberWidth]), 10, 64)
}

// Receive answers callbacks until ctx ends, and returns the address that it
// listens on. It replies 204 once handle has returned. It reads just enough
// HTTP for that, because net/http would take CPU from the system under test.
func Receive(ctx context.Context, addr string, handle func(number int64, at time.Time)) (string, error) {
	return listen(ctx, addr, func(conn net.Conn) { serve(conn, handle) })
}

func listen(ctx context.Context, addr string, serve func(net.Conn)) (string, error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				defer context.AfterFunc(ctx, func() { conn.Close() })()
				serve(conn)
			}()
		}
	}()
	return listener.Addr().String(), nil
}

// serve ends at the first request that is not one of the benchmark's, so a damaged payload counts as lost.
func serve(conn net.Conn, handle func(int64, time.Time)) {
	in, reply := bufio.NewReader(conn), []byte("HTTP/1.1 204 No Content\r\n\r\n")
	for {
		line, err := in.ReadSlice('\n')
		if err != nil {
			return
		}
		if len(line) > len("\r\n") {
			continue
		}
		body, err := in.Peek(payloadSize)
		if err != nil {
			return
		}
		number, err := numberOf(body)
		if err != nil {
			return
		}
		handle(number, time.Now())
		_, _ = in.Discard(payloadSize) // these bytes are in the buffer
		if _, err := conn.Write(reply); err != nil {
			return
		}
	}
}
