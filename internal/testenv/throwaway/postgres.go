package throwaway

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
)

func (s *Server) preparePostgres(program string, options []string) error {
	program, err := filepath.EvalSymlinks(program) // initdb is beside the real one
	if err != nil {
		return err
	}
	password := rand.Text()
	if err := os.WriteFile(s.path("password"), []byte(password), 0o644); err != nil { // in a private folder
		return err
	}
	var user *syscall.Credential
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root
		const nobody = 65534
		user = &syscall.Credential{Uid: nobody, Gid: nobody}
		if err := os.Chown(s.dir, nobody, nobody); err != nil {
			return err
		}
	}
	command := func(program string, args ...string) *exec.Cmd {
		cmd := exec.Command(program, slices.Concat([]string{"-D", s.path("data")}, args)...)
		cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Credential: user}
		return cmd
	}
	if err := runToEnd(command(filepath.Join(filepath.Dir(program), "initdb"),
		"--no-sync", "--auth=scram-sha-256", "--username=delayd", "--pwfile="+s.path("password"), "--locale=C", "--encoding=UTF8")); err != nil {
		return err
	}
	ports, err := freePorts(1)
	if err != nil {
		return err
	}
	s.Addr = "127.0.0.1:" + ports[0]
	s.URL = "postgres://delayd:" + password + "@" + s.Addr + "/postgres"
	// This is a crash too, but one that ends the server's children and frees its shared memory.
	s.killSignal = syscall.SIGQUIT
	args := slices.Concat([]string{"-h", "127.0.0.1", "-p", ports[0], "-k", ""}, options)
	s.command = func() *exec.Cmd { return command(program, args...) }
	s.ready = func() error { return execSQL(s.URL, "SELECT 1") }
	return nil
}
