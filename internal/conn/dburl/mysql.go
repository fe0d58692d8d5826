package dburl

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
)

const mysqlForm = "mysql://user:password@host:3306/database"

var errUnknownForm = errors.New("not a database URL; write " + mysqlForm + ", user:password@tcp(host:3306)/database or sqlite:delayd.db")

func parseMySQL(text string) (*Database, error) {
	config, err := mysqlConfig(text)
	if err != nil {
		return nil, err
	}
	if config.DBName == "" {
		return nil, fmt.Errorf("the URL names no database; write %s", mysqlForm)
	}
	config.InterpolateParams = true // one round trip for a statement instead of three
	config.ClientFoundRows = false  // the affected count tells who won a write
	config.RejectReadOnly = false   // a session does this itself, and keeps the words of other errors
	config.ParseTime = true         // the migration lock reads a DATETIME
	config.MaxAllowedPacket = 0     // ask the server, which hangs up on a larger one as if it were down
	config.Timeout = cmp.Or(config.Timeout, 2*time.Second)
	config.Logger = &mysql.NopLogger{} // its errors are returned, too

	servers := &mysqlServers{}
	for address := range strings.SplitSeq(config.Addr, ",") {
		one := config.Clone()
		one.Addr = address
		if one.TLS != nil && strings.Contains(config.Addr, ",") {
			one.TLS.ServerName, _, _ = net.SplitHostPort(address)
		}
		connector, err := mysql.NewConnector(one)
		if err != nil {
			return nil, err
		}
		servers.all = append(servers.all, connector)
	}
	return &Database{display: fmt.Sprintf("mysql://%s@%s/%s", config.User, config.Addr, config.DBName), connector: servers}, nil
}

func mysqlConfig(text string) (*mysql.Config, error) {
	isJDBC := strings.HasPrefix(text, "jdbc:")
	scheme, rest, isURL := strings.Cut(jdbcPrefix.ReplaceAllString(text, "$1://"), "://")
	if !isURL || strings.ContainsAny(scheme, ":@") {
		config, err := mysql.ParseDSN(text)
		if err != nil || config.Net != "tcp" && config.Net != "unix" {
			// The driver's message may quote the password.
			return nil, errUnknownForm
		}
		return config, nil
	}
	// SQLAlchemy's URLs name a driver after a plus.
	if name, _, _ := strings.Cut(strings.ToLower(scheme), "+"); name != "mysql" && name != "mariadb" {
		return nil, fmt.Errorf("%q is not supported, so this is %w", scheme, errUnknownForm)
	}

	parts, err := splitURL(rest)
	if err != nil {
		return nil, err
	}
	options := parts.options
	address, err := withPorts(parts.hosts, "3306", mysqlForm)
	if err != nil {
		return nil, err
	}
	if strings.EqualFold(scheme, "mariadb") && isJDBC && options.Has("useSSL") {
		options.Set("useSsl", take(options, "useSSL", "useSsl")) // its driver reads both alike
	}
	if err := translateJDBC(options); err != nil {
		return nil, err
	}
	tlsConfig, err := takeTLS(options, address, isJDBC)
	if err != nil {
		return nil, err
	}
	variables := take(options, "sessionVariables")
	onlyTLS13 := take(options, "enabledTLSProtocols", "tlsVersions", "enabledSslProtocolSuites") == "TLSv1.3"

	config, err := mysql.ParseDSN("tcp(" + address + ")/?" + options.Encode())
	if err != nil {
		return nil, fmt.Errorf("an option after ? is wrong: %w", err)
	}
	config.User, config.Passwd, config.Addr, config.DBName = parts.user, parts.password, address, parts.database
	if tlsConfig != nil {
		config.TLS = tlsConfig
	}
	if config.TLS != nil && onlyTLS13 {
		config.TLS.MinVersion = tls.VersionTLS13
	}
	if err := dropForeignOptions(config.Params, isJDBC, "ssl-mode, and ssl-ca, ssl-cert and ssl-key"); err != nil {
		return nil, err
	}
	setVariables(config, variables)
	return config, nil
}
