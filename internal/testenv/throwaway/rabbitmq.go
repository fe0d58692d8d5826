package throwaway

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
)

// erlang is what a RabbitMQ node's peers and its rabbitmqctl must know of it.
type erlang struct {
	program, node, home, epmdPort string
	env                           []string
}

// StartPeer starts another RabbitMQ node and joins it to this one's cluster. Close it before this one.
func (s *Server) StartPeer() (*Server, error) {
	dir, err := newScratch(s.name)
	if err != nil {
		return nil, err
	}
	peer := &Server{scratch: dir, erlang: s.erlang}
	peer.name, peer.log, peer.erlang.node = s.name, peer.path("log"), filepath.Base(peer.dir)+"@localhost"
	if err = peer.prepareRabbitMQ(s.erlang.program, nil); err == nil {
		err = peer.Start()
	}
	for _, step := range [][]string{{"stop_app"}, {"reset"}, {"join_cluster", s.erlang.node}, {"start_app"}} {
		if err == nil {
			err = peer.Rabbitmqctl(step...)
		}
	}
	if err != nil {
		peer.Close()
		return nil, err
	}
	return peer, nil
}

// Rabbitmqctl runs that tool against this RabbitMQ node.
func (s *Server) Rabbitmqctl(args ...string) error {
	cmd := exec.Command(filepath.Join(filepath.Dir(s.erlang.program), "rabbitmqctl"), args...)
	cmd.Env, cmd.Dir = s.erlang.env, s.dir
	return runToEnd(cmd)
}

func (s *Server) prepareRabbitMQ(program string, options []string) error {
	ports, err := freePorts(3)
	if err != nil {
		return err
	}
	first := s.erlang.node == ""
	if first {
		s.erlang = erlang{program: program, node: "rabbit@localhost", home: s.dir, epmdPort: ports[2]}
	}
	amqpPort, erlangPort, epmdPort := ports[0], ports[1], s.erlang.epmdPort
	const quietOnLoopback = "+sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false -kernel inet_dist_use_interface {127,0,0,1}"
	s.Addr = "127.0.0.1:" + amqpPort
	s.URL = "amqp://guest:guest@" + s.Addr + "/"
	config := append([]string{"listeners.tcp.1 = " + s.Addr}, options...)
	if err := os.WriteFile(s.path("rabbitmq.conf"), []byte(strings.Join(config, "\n")+"\n"), 0o600); err != nil {
		return err
	}
	env := append(os.Environ(),
		"PATH="+filepath.Dir(program)+":"+os.Getenv("PATH"), // conda-forge keeps erl and epmd beside the server
		"HOME="+s.erlang.home,
		"ERL_CRASH_DUMP_SECONDS=0",
		"ERL_EPMD_ADDRESS=127.0.0.1",
		"ERL_EPMD_PORT="+epmdPort,
		"RABBITMQ_NODENAME="+s.erlang.node,
		"RABBITMQ_DIST_PORT="+erlangPort,
		"RABBITMQ_CONFIG_FILE="+s.path("rabbitmq.conf"),
		"RABBITMQ_ADVANCED_CONFIG_FILE="+s.path("advanced.config"),
		"RABBITMQ_CONF_ENV_FILE="+s.path("rabbitmq-env.conf"),
		"RABBITMQ_ENABLED_PLUGINS_FILE="+s.path("enabled_plugins"),
		"RABBITMQ_MNESIA_BASE="+s.path("data"),
		"RABBITMQ_LOG_BASE="+s.dir,
		"RABBITMQ_LOGS=-",
		"RABBITMQ_ALLOW_INPUT=1", // makes the script exec Erlang, so that Pid and Kill reach the broker itself
		"RABBITMQ_SCHEDULER_BIND_TYPE=u",
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-noinput "+quietOnLoopback,
		"RABBITMQ_CTL_ERL_ARGS="+quietOnLoopback,
	)
	s.erlang.env = env
	s.command = func() *exec.Cmd {
		cmd := exec.Command(program)
		cmd.Env, cmd.Dir = env, s.dir
		return cmd
	}
	s.ready = func() error {
		// The broker opens its listeners one by one, and serves on each at once.
		for _, option := range options {
			if key, addr, _ := strings.Cut(option, " = "); strings.HasPrefix(key, "listeners.") {
				if err := listening(addr); err != nil {
					return err
				}
			}
		}
		conn, err := amqp.Dial(s.URL)
		if err != nil {
			return err
		}
		return conn.Close()
	}

	if !first {
		return nil
	}
	// Left to itself, Erlang starts its port mapper as a daemon that stays for ever.
	epmd := exec.Command("sh", "-c", "exec epmd")
	epmd.Env = env
	s.epmd.name, s.epmd.log = "epmd", s.log
	return s.epmd.launch(epmd, func() error { return listening("127.0.0.1:" + epmdPort) })
}

func listening(addr string) error {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return err
	}
	return conn.Close()
}
