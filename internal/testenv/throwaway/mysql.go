package throwaway

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"hash/crc32"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib" // the "pgx" driver
)

// setupSQL runs at every start. The server takes one statement a line.
const setupSQL = `SET sql_log_bin = 0;
CREATE USER IF NOT EXISTS 'delayd'@'%%' IDENTIFIED BY '%s';
GRANT ALL ON *.* TO 'delayd'@'%%' WITH GRANT OPTION;
ALTER USER 'root'@'localhost' ACCOUNT LOCK;
CREATE DATABASE IF NOT EXISTS delayd;
`

func (s *Server) prepareSQL(k Kind, program string, options []string) error {
	template, err := dataTemplate(k, program)
	if err != nil {
		return err
	}
	if err := os.CopyFS(s.path("data"), os.DirFS(template)); err != nil {
		return err
	}
	password := rand.Text()
	if err := os.WriteFile(s.path("setup.sql"), fmt.Appendf(nil, setupSQL, password), 0o600); err != nil {
		return err
	}
	ports, err := freePorts(1)
	if err != nil {
		return err
	}
	s.Addr = "127.0.0.1:" + ports[0]
	s.URL = "mysql://delayd:" + password + "@" + s.Addr + "/delayd"
	args := slices.Concat(sqlArgs(s.path("data")), []string{
		"--bind-address=127.0.0.1", "--port=" + ports[0], "--socket=socket", "--loose-mysqlx=0", "--skip-name-resolve",
		"--tmpdir=" + s.dir, "--init-file=" + s.path("setup.sql"),
	}, options)
	s.command = func() *exec.Cmd { return exec.Command(program, args...) }
	s.ready = func() error { return execSQL(s.URL, "DO 1") }
	return nil
}

func sqlArgs(data string) []string {
	args := []string{"--no-defaults", "--datadir=" + data}
	if os.Geteuid() == 0 {
		args = append(args, "--user=root")
	}
	return args
}

// dataTemplate returns an initialised data folder to copy, because making one takes seconds.
func dataTemplate(k Kind, program string) (string, error) {
	tools, err := toolsDir()
	if err != nil {
		return "", err
	}
	_, build, _ := strings.Cut(version(program), " Ver ")
	template := filepath.Join(tools, "data", fmt.Sprintf("%s-%08x-%d", k, crc32.ChecksumIEEE([]byte(build)), os.Geteuid()))
	if _, err := os.Stat(template); err == nil {
		return template, nil
	}
	// Programs that race here each make their own, and the first rename wins.
	draft := template + "." + rand.Text()
	if err := os.MkdirAll(draft, 0o755); err != nil {
		return "", err
	}
	defer os.RemoveAll(draft)
	options := []string{"--initialize-insecure", "--innodb-redo-log-capacity=8M"}
	switch k {
	case MySQL57:
		options = []string{"--initialize-insecure"}
	case MariaDB:
		program, options = "mariadb-install-db", []string{"--skip-test-db"}
	}
	if err := runToEnd(exec.Command(program, append(sqlArgs(draft), options...)...)); err != nil {
		return "", err
	}
	// Without it each copy picks its own server UUID, as a replica must.
	if err := os.RemoveAll(filepath.Join(draft, "auto.cnf")); err != nil {
		return "", err
	}
	if err := os.Rename(draft, template); err != nil && !os.IsExist(err) {
		return "", err
	}
	return template, nil
}

// NewDatabase creates an empty database on the server of a mysql:// or postgres:// URL, and returns its URL.
func NewDatabase(serverURL string) (string, error) {
	u, err := url.Parse(serverURL)
	if err != nil {
		return "", err
	}
	name := "test_" + strings.ToLower(rand.Text())
	u.Path = "/" + name
	return u.String(), execSQL(serverURL, "CREATE DATABASE "+name)
}

// OpenSQL opens a mysql:// or postgres:// URL from this package with database/sql.
func OpenSQL(databaseURL string) (*sql.DB, error) {
	u, err := url.Parse(databaseURL)
	if err != nil {
		return nil, err
	}
	if u.Scheme == "postgres" {
		return sql.Open("pgx", databaseURL)
	}
	config := mysql.NewConfig()
	config.Net, config.Addr, config.DBName = "tcp", u.Host, strings.TrimPrefix(u.Path, "/")
	config.User = u.User.Username()
	config.Passwd, _ = u.User.Password()
	config.Logger = &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

func execSQL(databaseURL, statement string) error {
	db, err := OpenSQL(databaseURL)
	if err != nil {
		return err
	}
	defer db.Close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	_, err = db.ExecContext(ctx, statement)
	return err
}
