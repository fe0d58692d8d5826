package dburl

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
)

const mysqlForm = "mysql://user:password@host:3306/database"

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
			return nil, fmt.Errorf("not a database URL; write %s, user:password@tcp(host:3306)/database or sqlite:delayd.db", mysqlForm)
		}
		return config, nil
	}
	// SQLAlchemy's URLs name a driver after a plus.
	if name, _, _ := strings.Cut(strings.ToLower(scheme), "+"); name != "mysql" && name != "mariadb" {
		return nil, fmt.Errorf("%q is not supported; write %s or sqlite:delayd.db", scheme, mysqlForm)
	}

	at, err := endOfUser(rest)
	if err != nil {
		return nil, err
	}
	user, password, _ := strings.Cut(rest[:max(at, 0)], ":")
	location, query, _ := strings.Cut(rest[at+1:], "?")
	hosts, database, _ := strings.Cut(location, "/")
	options, err := url.ParseQuery(strings.ReplaceAll(query, "&amp;", "&")) // as it is written in XML
	if err != nil {
		return nil, errors.New("the options after ? are malformed; write name=value&name=value, escaping special characters")
	}
	user, password = cmp.Or(unescape(user), take(options, "user")), cmp.Or(unescape(password), take(options, "password"))
	address, err := withPorts(hosts)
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
	config.User, config.Passwd, config.Addr, config.DBName = user, password, address, unescape(strings.TrimSuffix(database, "/"))
	if tlsConfig != nil {
		config.TLS = tlsConfig
	}
	if config.TLS != nil && onlyTLS13 {
		config.TLS.MinVersion = tls.VersionTLS13
	}
	if err := dropForeignOptions(config.Params, isJDBC); err != nil {
		return nil, err
	}
	setVariables(config, variables)
	return config, nil
}

var (
	loginOption = regexp.MustCompile(`(?i)\?([^?]*[&;])?(user|password)=`)
	anyOption   = regexp.MustCompile(`/[^@]*\?[\w.-]+=`)
)

// endOfUser returns the place of the @ before the host, or -1. It is found by hand,
// since people paste passwords with an unescaped # / ? or @, before the host or among the options.
func endOfUser(rest string) (int, error) {
	if options := loginOption.FindStringIndex(rest); options != nil {
		rest = rest[:options[0]]
	}
	at := strings.LastIndexByte(rest, '@')
	if anyOption.MatchString(rest[:max(at, 0)]) {
		return 0, errors.New("the URL's last @ could end the password or belong to an option; write ? in a password as %3F, and @ in an option as %40")
	}
	return at, nil
}

// withPorts gives each of a list of hosts its port.
func withPorts(hosts string) (string, error) {
	hosts = strings.TrimSuffix(strings.TrimPrefix(hosts, "tcp("), ")")
	var addresses []string
	for entry := range strings.SplitSeq(hosts, ",") {
		host, port, err := net.SplitHostPort(entry)
		if err != nil {
			host, port = strings.Trim(entry, "[]"), "3306"
		}
		if _, err := strconv.ParseUint(port, 10, 16); err != nil || host == "" {
			return "", fmt.Errorf("the URL's host or port is malformed; write %s", mysqlForm)
		}
		addresses = append(addresses, net.JoinHostPort(host, port))
	}
	return strings.Join(addresses, ","), nil
}

// unescape leaves text as it is where a % cannot be an escape.
func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// take removes an option under all of its spellings, and returns its value.
func take(options url.Values, names ...string) (value string) {
	for _, name := range names {
		value = cmp.Or(value, options.Get(name))
		options.Del(name)
	}
	return value
}
