package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/jackc/pgx/v5"

	"github.com/delayd/delayd/internal/testenv/throwaway"
)

// postgresScript takes the programs' folder, the data's, and a port.
const postgresScript = `"$1/initdb" --no-sync --auth=trust --username=bench --locale=C --encoding=UTF8 "$2" &&
exec "$1/postgres" -D "$2" -h 127.0.0.1 -p "$3" -k '' -c shared_buffers=1GB -c max_wal_size=1GB -c max_connections=200 -c autovacuum_naptime=1`

// startPostgres runs a server with default durability, and with 1 GB of cache and of log, as MySQL has.
// Autovacuum looks every second, so that no trial runs on the plans of an empty table.
func startPostgres() (*throwaway.Server, error) {
	initdb, err := exec.LookPath("initdb")
	if err != nil {
		debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
		if len(debian) == 0 {
			return nil, errors.New("postgres is not installed: run `apt-get install postgresql`, or put initdb on PATH")
		}
		initdb = debian[len(debian)-1]
	}
	return throwaway.StartProgram("postgres", func(dir, addr string) *exec.Cmd {
		_, port, _ := net.SplitHostPort(addr)
		cmd := exec.Command("sh", "-c", postgresScript, "sh", filepath.Dir(initdb), filepath.Join(dir, "data"), port)
		cmd.Dir = dir
		if os.Geteuid() == 0 { // Postgres refuses to run as root
			const nobody = 65534
			cmd.Err = os.Chown(dir, nobody, nobody)
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		}
		return cmd
	}, func(s *throwaway.Server) error {
		s.URL = fmt.Sprintf("postgres://bench@%s/postgres?sslmode=disable", s.Addr)
		conn, err := pgx.Connect(context.Background(), s.URL)
		if err != nil {
			return err
		}
		return conn.Close(context.Background())
	})
}

// stopPostgres lets the server end its children and free its shared memory, which a kill would not.
func stopPostgres(s *throwaway.Server) {
	if s.Signal(syscall.SIGQUIT) == nil {
		_ = s.Wait() // its data is about to be deleted
	}
	s.Close()
}
