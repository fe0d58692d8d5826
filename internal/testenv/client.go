package testenv

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv/throwaway"
)

// Shell runs commands as a DBA types them, with MySQL's own clients logged in to one server.
type Shell struct {
	t        testing.TB
	env      []string
	Dir      string // where the commands run
	Database string // the one that the URL names
}

// NewShell returns a Shell for a mysql:// URL from this package.
func NewShell(t testing.TB, databaseURL string) *Shell {
	t.Helper()
	mysqldump, err := throwaway.MySQLClient.Find()
	check(t, err)
	u, err := url.Parse(databaseURL)
	require.NoError(t, err)
	password, _ := u.User.Password()
	dir := t.TempDir()
	login := fmt.Appendf(nil, "[client]\nprotocol=tcp\nhost=%s\nport=%s\nuser=%s\npassword=%s\n", u.Hostname(), u.Port(), u.User.Username(), password)
	require.NoError(t, os.WriteFile(filepath.Join(dir, ".my.cnf"), login, 0o600))
	path := filepath.Dir(mysqldump) + string(os.PathListSeparator) + os.Getenv("PATH")
	return &Shell{t: t, env: []string{"HOME=" + dir, "PATH=" + path}, Dir: dir, Database: strings.TrimPrefix(u.Path, "/")}
}

// Run requires a command line to succeed on an input, and returns its output.
func (s *Shell) Run(line, input string) string {
	s.t.Helper()
	var complaints strings.Builder
	cmd := exec.CommandContext(s.t.Context(), "sh", "-c", line)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr = s.Dir, s.env, strings.NewReader(input), &complaints
	out, err := cmd.Output()
	require.NoError(s.t, err, "%s: %s", line, &complaints)
	return string(out)
}

// SQL feeds a script to the mysql client, and returns what that prints into a pipe.
func (s *Shell) SQL(script string) string {
	s.t.Helper()
	return s.Run("mysql --default-character-set=utf8mb4 "+s.Database, script)
}
