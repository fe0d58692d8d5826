package dburl

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

const postgresForm = "postgres://user:password@host:5432/database"

// postgresScheme takes in JDBC's, and SQLAlchemy's, which names a driver after a plus.
var postgresScheme = regexp.MustCompile(`(?i)^(jdbc:)?postgres(?:ql)?(?:\+\w+)?://`)

// ParseApplication is Parse for an application's database, which may also be a postgres:// URL.
func ParseApplication(text string) (*Database, error) {
	text = strings.TrimSpace(text)
	scheme := postgresScheme.FindStringSubmatch(text)
	if scheme == nil {
		database, err := Parse(text)
		if errors.Is(err, errUnknownForm) {
			err = fmt.Errorf("%w, or %s", err, postgresForm)
		}
		return database, err
	}
	config, display, err := postgresConfig(text[len(scheme[0]):], scheme[1] != "")
	if err != nil {
		return nil, err
	}
	// Nothing is prepared or set for a session, so a pooler may give each statement another one. And
	// each is planned afresh: a plan that was made for an empty outbox would scan the whole of a backlog.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "delayd")
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 3*time.Second) // for each server
	config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	connector := stdlib.GetConnector(*config, stdlib.OptionAfterConnect(takeRawText), stdlib.OptionResetSession(leaveIfReadOnly))
	return &Database{Postgres: true, display: display, connector: connector}, nil
}

// postgresConfig reads what follows a URL's scheme. pgx gets the URL without its password, and so cannot quote it.
func postgresConfig(rest string, isJDBC bool) (_ *pgx.ConnConfig, display string, err error) {
	parts, err := splitURL(rest)
	if err != nil {
		return nil, "", err
	}
	if parts.hosts != "" { // or else they are among the options, as a socket's folder is
		if parts.hosts, err = withPorts(parts.hosts, "5432", postgresForm); err != nil {
			return nil, "", err
		}
	}
	options := parts.options
	if schema := take(options, "search_path", "currentSchema", "schema"); schema != "" { // JDBC's and Prisma's
		options.Set("search_path", schema)
	}
	take(options, "pgbouncer", "connection_limit", "pool_timeout") // about Prisma's own pool
	if isJDBC && options.Has("ssl") && take(options, "ssl") != "false" && !options.Has("sslmode") {
		options.Set("sslmode", "verify-full") // as in JDBC's driver
	}
	if parts.user != "" {
		options.Set("user", parts.user)
	}
	query := strings.ReplaceAll(options.Encode(), "+", "%20")
	config, err := pgx.ParseConfig("postgres://" + parts.hosts + "/" + url.PathEscape(parts.database) + "?" + query)
	if mistake, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		mistake.ConnString = "postgres://…" // an option may hold a key's password
	}
	if err != nil {
		return nil, "", err
	}
	if config.Database == "" {
		return nil, "", fmt.Errorf("the URL names no database; write %s", postgresForm)
	}
	config.Password = cmp.Or(parts.password, config.Password)

	serverOptions := config.RuntimeParams["options"]
	if err := dropForeignOptions(config.RuntimeParams, isJDBC, "sslmode, and sslrootcert, sslcert and sslkey"); err != nil {
		return nil, "", err
	}
	if serverOptions != "" {
		config.RuntimeParams["options"] = serverOptions
	}
	display = fmt.Sprintf("postgres://%s@%s/%s", config.User, cmp.Or(parts.hosts, fmt.Sprint(config.Host, ":", config.Port)), config.Database)
	if schema := config.RuntimeParams["search_path"]; schema != "" { // each schema may have an outbox of its own
		display += "?search_path=" + schema
	}
	return config, display, nil
}

// takeRawText turns the check of UTF-8 off for a database that has no encoding, where one row of other bytes would fail every read.
func takeRawText(ctx context.Context, conn *pgx.Conn) (err error) {
	if conn.PgConn().ParameterStatus("server_encoding") == "SQL_ASCII" {
		_, err = conn.Exec(ctx, "SET client_encoding = 'SQL_ASCII'") // poolers keep this one for each client
	}
	return err
}

// leaveIfReadOnly drops a connection whose server has announced that it takes no more writes, as in a switchover.
func leaveIfReadOnly(_ context.Context, conn *pgx.Conn) error {
	if conn.PgConn().ParameterStatus("default_transaction_read_only") == "on" {
		return driver.ErrBadConn
	}
	return nil
}
