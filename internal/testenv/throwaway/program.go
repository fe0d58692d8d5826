package throwaway

import "os/exec"

// StartProgram runs any other program as a Server. Command is given an empty
// folder and a free loopback address; ready returns nil once the program works.
func StartProgram(name string, command func(dir, addr string) *exec.Cmd, ready func(*Server) error) (*Server, error) {
	ports, err := freePorts(1)
	if err != nil {
		return nil, err
	}
	s := &Server{Addr: "127.0.0.1:" + ports[0]}
	if s.scratch, err = newScratch(name); err != nil {
		return nil, err
	}
	s.name, s.log = name, s.path("log")
	s.command = func() *exec.Cmd { return command(s.dir, s.Addr) }
	s.ready = func() error { return ready(s) }
	if err := s.Start(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}
