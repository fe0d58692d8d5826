package workload

import (
	"fmt"
	"net"
	"os"
	"syscall"
)

// door is a port on loopback that refuses connections until it is opened. It is
// bound from the start, so that no other program can take it and get the callbacks.
type door struct {
	addr   string
	socket *os.File
}

func newDoor() (*door, error) {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	syscall.CloseOnExec(fd)
	d := &door{socket: os.NewFile(uintptr(fd), "door")}
	var bound syscall.Sockaddr
	if err = syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err == nil {
		bound, err = syscall.Getsockname(fd)
	}
	if err != nil {
		d.socket.Close()
		return nil, err
	}
	d.addr = fmt.Sprint("127.0.0.1:", bound.(*syscall.SockaddrInet4).Port)
	return d, nil
}

func (d *door) open() (net.Listener, error) {
	if err := syscall.Listen(int(d.socket.Fd()), syscall.SOMAXCONN); err != nil {
		return nil, err
	}
	return net.FileListener(d.socket)
}
