package tally

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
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

// largestBody is more than any batch.
const largestBody = 4 << 20

var payloadEnd = `","note":"` + strings.Repeat("0123456789", 20)[:payloadSize-len(payloadStart)-numberWidth-12] + `"}`

// Payload returns the payload of a numbered task.
func Payload(number int64) []byte {
	return fmt.Appendf(make([]byte, 0, payloadSize), "%s%0*d%s", payloadStart, numberWidth, number, payloadEnd)
}

// NumberOf returns the number in a payload that is whole.
func NumberOf(payload []byte) (int64, error) {
	if len(payload) != payloadSize || !bytes.HasPrefix(payload, []byte(payloadStart)) || string(payload[len(payloadStart)+numberWidth:]) != payloadEnd {
		return 0, errors.New("the payload is damaged")
	}
	return strconv.ParseInt(string(payload[len(payloadStart):][:numberWidth]), 10, 64)
}

// Receive answers callbacks until ctx ends, and returns the address that it
// listens on. It replies once handle has had each task. It reads just enough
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
	in, done := bufio.NewReader(conn), []byte("HTTP/1.1 204 No Content\r\n\r\n")
	var body []byte
	for {
		size, isBatch, err := readHeaders(in)
		if err != nil {
			return
		}
		body = slices.Grow(body[:0], size)[:size]
		if _, err := io.ReadFull(in, body); err != nil {
			return
		}
		reply := done
		if isBatch {
			reply, err = takeBatch(body, handle)
		} else {
			err = take(body, time.Now(), handle)
		}
		if err != nil {
			return
		}
		if _, err := conn.Write(reply); err != nil {
			return
		}
	}
}

// readHeaders knows the headers only as Go's HTTP client spells them.
func readHeaders(in *bufio.Reader) (size int, isBatch bool, err error) {
	for {
		line, err := in.ReadSlice('\n')
		if err != nil || len(line) <= len("\r\n") {
			return size, isBatch, err
		}
		isBatch = isBatch || bytes.HasPrefix(line, []byte("Delayd-Batch:"))
		if text, found := bytes.CutPrefix(line, []byte("Content-Length:")); found {
			if size, err = strconv.Atoi(string(bytes.TrimSpace(text))); err != nil || size < 0 || size > largestBody {
				return 0, false, errors.New("the length is not that of a callback")
			}
		}
	}
}

func take(payload []byte, at time.Time, handle func(int64, time.Time)) error {
	number, err := NumberOf(payload)
	if err == nil {
		handle(number, at)
	}
	return err
}

// takeBatch returns the reply that names every task. It relies on a task's key coming before its payload.
func takeBatch(body []byte, handle func(int64, time.Time)) (reply []byte, err error) {
	at := time.Now()
	var results []byte
	for _, task := range bytes.Split(body, []byte(`"key":"`))[1:] {
		key, rest, _ := bytes.Cut(task, []byte(`"`))
		_, payload, _ := bytes.Cut(rest, []byte(`"payload":`))
		if err := take(payload[:min(len(payload), payloadSize)], at, handle); err != nil {
			return nil, err
		}
		results = fmt.Appendf(results, `,{"key":"%s"}`, key)
	}
	results = fmt.Appendf(nil, `{"results":[%s]}`, bytes.TrimPrefix(results, []byte(",")))
	return fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(results), results), nil
}
