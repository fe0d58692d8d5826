package throwaway

import (
	"bufio"
	"errors"
	"net"
	"os/exec"
	"slices"
	"strings"
	"time"
)

func (s *Server) prepareRedis(program string, options []string) error {
	ports, err := freePorts(1)
	if err != nil {
		return err
	}
	s.Addr = "127.0.0.1:" + ports[0]
	s.URL = "redis://" + s.Addr
	// The options go first, because that is where a sentinel's configuration file must be.
	args := slices.Concat(options, []string{"--bind", "127.0.0.1", "--port", ports[0], "--dir", s.dir})
	s.command = func() *exec.Cmd { return exec.Command(program, args...) }
	s.ready = func() error { return pingRedis(s.Addr) }
	return nil
}

// pingRedis takes any reply but "still loading", since the options may have set a password.
func pingRedis(addr string) error {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(5 * time.Second)); err != nil {
		return err
	}
	if _, err := conn.Write([]byte("PING\r\n")); err != nil {
		return err
	}
	reply, err := bufio.NewReader(conn).ReadString('\n')
	if strings.HasPrefix(reply, "-LOADING") {
		return errors.New(reply)
	}
	return err
}
