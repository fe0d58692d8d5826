package throwaway

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Kind names a server.
type Kind string

// The servers that delayd works with.
const (
	MySQL    Kind = "mysql"
	MariaDB  Kind = "mariadb"
	Redis    Kind = "redis"
	RabbitMQ Kind = "rabbitmq"
	// Postgres may hold an application's outbox and inbox.
	Postgres Kind = "postgres"
	// MySQL57 is an old server that an application may keep its outbox on.
	MySQL57 Kind = "mysql57"
	// MySQLClient is MySQL's own mysqldump, with mysql beside it. It is found and installed, never started.
	MySQLClient Kind = "mysqlclient"
)

// source says what a server's program is called and which packages have it.
func (k Kind) source() (program, conda, debian string) {
	switch k {
	case MySQL:
		return "mysqld", "mysql-server=8.4", ""
	case MySQL57:
		return "mysqld", "mysql=5.7", ""
	case MySQLClient:
		return "mysqldump", "mysql-client=8.4", ""
	case MariaDB:
		return "mariadbd", "", "mariadb-server"
	case Postgres:
		return "postgres", "postgresql", "postgresql"
	case Redis:
		return "redis-server", "redis-server", "redis-server"
	default:
		return "rabbitmq-server", "rabbitmq-server=4", "rabbitmq-server"
	}
}

// Variable returns the name of one of the server's environment variables, such as DELAYD_TEST_MYSQL_URL.
func (k Kind) Variable(suffix string) string {
	return "DELAYD_TEST_" + strings.ToUpper(string(k)) + "_" + suffix
}

// MissingError says that a server is not installed, and how to get it.
type MissingError struct{ Kind Kind }

func (e *MissingError) Error() string {
	program, conda, debian := e.Kind.source()
	var mends []string
	if conda != "" {
		mends = append(mends, "install micromamba and run `make test`")
	}
	if debian != "" {
		mends = append(mends, "run `apt-get install "+debian+"`")
	}
	return fmt.Sprintf("%s is not installed: %s, or set %s to the path of %s",
		e.Kind, strings.Join(mends, ", "), e.Kind.Variable("BIN"), program)
}

// Find returns the server's program: the one named by DELAYD_TEST_<KIND>_BIN,
// else the one on PATH, else the one in .tools, else Debian's.
func (k Kind) Find() (string, error) {
	if chosen := os.Getenv(k.Variable("BIN")); chosen != "" {
		return exec.LookPath(chosen)
	}
	tools, err := toolsDir()
	if err != nil {
		return "", err
	}
	program, _, _ := k.source()
	postgresDirs, _ := filepath.Glob("/usr/lib/postgresql/*/bin") // fails only for a bad pattern
	for _, dir := range append([]string{"", filepath.Join(tools, string(k), "bin"), "/usr/lib/rabbitmq/bin", "/usr/sbin"}, postgresDirs...) {
		path, err := exec.LookPath(filepath.Join(dir, program))
		switch {
		case err != nil:
		case path == "/usr/sbin/rabbitmq-server": // Debian's wrapper, which switches to the system's user
		case (k == MySQL || k == MySQLClient) && strings.Contains(version(path), "MariaDB"): // Debian gives it MySQL's names
		case k == MySQL57 && !strings.Contains(version(path), " Ver 5.7."):
		default:
			return path, nil
		}
	}
	return "", &MissingError{k}
}

func version(program string) string {
	text, _ := exec.Command(program, "--version").Output() // a broken program says why when it is started
	return string(text)
}

// Install puts the server into .tools from conda-forge. It does nothing if the
// server can be found already, conda-forge lacks it, or there is no micromamba.
func (k Kind) Install() error {
	_, conda, _ := k.source()
	_, noMicromamba := exec.LookPath("micromamba")
	if _, missing := k.Find(); missing == nil || conda == "" || noMicromamba != nil {
		return nil
	}
	tools, err := toolsDir()
	if err != nil {
		return err
	}
	prefix := filepath.Join(tools, string(k))
	fmt.Fprintf(os.Stderr, "installing %s into %s\n", conda, prefix)
	return runToEnd(exec.Command("micromamba", "create", "--yes", "--quiet", "--prefix", prefix, "--channel", "conda-forge", conda))
}

func runToEnd(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}

// Root returns the top of the delayd checkout that holds the working directory.
func Root() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "internal", "testenv")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("run this inside a checkout of delayd")
}

func toolsDir() (string, error) {
	root, err := Root()
	return filepath.Join(root, ".tools"), err
}
