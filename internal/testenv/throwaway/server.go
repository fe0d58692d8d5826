package throwaway

import (
	"fmt"
	"os/exec"
)

// Server is a running database or broker with a data folder of its own.
type Server struct {
	URL  string // with credentials; for MySQL, MariaDB and PostgreSQL, of an empty database
	Addr string // 127.0.0.1:port

	process
	scratch
	command func() *exec.Cmd
	ready   func() error
	epmd    process // RabbitMQ only
	erlang  erlang  // RabbitMQ only
}

// Start runs a server of this kind, as durable as that server is by default.
// Options go on its command line, or for RabbitMQ are lines of rabbitmq.conf.
// The error is a *MissingError if the server is not installed.
func (k Kind) Start(options ...string) (*Server, error) {
	program, err := k.Find()
	if err != nil {
		return nil, err
	}
	s := &Server{}
	if s.scratch, err = newScratch(string(k)); err != nil {
		return nil, err
	}
	s.name, s.log = string(k), s.path("log")
	switch k {
	case MySQL, MySQL57, MariaDB:
		err = s.prepareSQL(k, program, options)
	case Postgres:
		err = s.preparePostgres(program, options)
	case Redis:
		err = s.prepareRedis(program, options)
	case RabbitMQ:
		err = s.prepareRabbitMQ(program, options)
	}
	if err == nil {
		err = s.Start()
	}
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("start %s: %w", k, err)
	}
	return s, nil
}

// StartFast is Start for a server that no test will crash: it gives up durability for speed.
func (k Kind) StartFast() (*Server, error) {
	sql := []string{"--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=0", "--innodb-file-per-table=0",
		"--skip-log-bin", "--performance-schema=0", "--max-connections=2000"}
	postgres := []string{"--fsync=off", "--full-page-writes=off", "--max-connections=500"}
	return k.Start(map[Kind][]string{MySQL: sql, MySQL57: sql, MariaDB: sql, Postgres: postgres, Redis: {"--save", ""}}[k]...)
}

// Start runs the server again after Kill or Stop, on the same port and data,
// and waits until it answers.
func (s *Server) Start() error { return s.StartWith() }

// StartWith is Start with more arguments, for this run alone.
func (s *Server) StartWith(args ...string) error {
	cmd := s.command()
	cmd.Args = append(cmd.Args, args...)
	return s.launch(cmd, s.ready)
}

// Close kills the server and deletes its data.
func (s *Server) Close() {
	s.Kill()
	s.epmd.Kill()
	s.remove()
}
