package throwaway

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
)

func (s *Server) prepareRabbitMQ(program string, options []string) error {
	ports, err := freePorts(3)
	if err != nil {
		return err
	}
	amqpPort, erlangPort, epmdPort := ports[0], ports[1], ports[2]
	s.Addr = "127.0.0.1:" + amqpPort
	s.URL = "amqp://guest:guest@" + s.Addr + "/"
	config := append([]string{"listeners.tcp.1 = " + s.Addr}, options...)
	if err := os.WriteFile(s.path("rabbitmq.conf"), []byte(strings.Join(config, "\n")+"\n"), 0o600); err != nil {
		return err
	}
	env := append(os.Environ(),
		"PATH="+filepath.Dir(program)+":"+os.Getenv("PATH"), // conda-forge keeps erl and epmd beside the server
		"HOME="+s.dir,
		"ERL_CRASH_DUMP_SECONDS=0",
		"ERL_EPMD_ADDRESS=127.0.0.1",
		"ERL_EPMD_PORT="+epmdPort,
		"RABBITMQ_NODENAME=rabbit@localhost",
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
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-noinput +sbwt none +sbwtdcpu none +sbwtdio none"+
			" -start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
	)
	s.command = func() *exec.Cmd {
		cmd := exec.Command(program)
		cmd.Env, cmd.Dir = env, s.dir
		return cmd
	}
	s.ready = func() error {
		conn, err := amqp.Dial(s.URL)
		if err != nil {
			return err
		}
		return conn.Close()
	}

	// Left to itself, Erlang starts its port mapper as a daemon that stays for ever.
	epmd := exec.Command("sh", "-c", "exec epmd")
	epmd.Env = env
	s.epmd.name, s.epmd.log = "epmd", s.log
	return s.epmd.launch(epmd, func() error {
		conn, err := net.Dial("tcp", "127.0.0.1:"+epmdPort)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}
