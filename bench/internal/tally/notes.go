package tally

import (
	"bufio"
	"context"
	"encoding/binary"
	"net"
	"time"
)

// note is what a handler in a worker's process says of a task: its number, and the Unix nanoseconds at which it had it.
type note [2]int64

// ReceiveNotes is Receive for a Noter on this machine.
func ReceiveNotes(ctx context.Context, handle func(number int64, at time.Time)) (string, error) {
	return listen(ctx, "127.0.0.1:0", func(conn net.Conn) {
		var n note
		for in := bufio.NewReader(conn); binary.Read(in, binary.BigEndian, n[:]) == nil; {
			handle(n[0], time.Unix(0, n[1]))
		}
	})
}

// Noter returns a handler that only notes each task at an address, and waits for no reply.
func Noter(addr string) (func(context.Context, []byte) error, error) {
	conn, err := net.Dial("tcp", addr)
	return func(_ context.Context, payload []byte) error {
		number, err := NumberOf(payload)
		if err != nil {
			return err
		}
		n := note{number, time.Now().UnixNano()}
		return binary.Write(conn, binary.BigEndian, n[:])
	}, err
}
