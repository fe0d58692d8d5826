package dburl

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/go-sql-driver/mysql"
)

// jdbcPrefix takes in a mode such as "jdbc:mysql:replication://". Of any list of servers, delayd uses the one that takes writes.
var jdbcPrefix = regexp.MustCompile(`^jdbc:([\w+]+)(?::\w+)?://`)

// translateJDBC rewrites the options of the JDBC drivers that have a meaning here.
func translateJDBC(options url.Values) error {
	for name, ours := range map[string][]string{"connectTimeout": {"timeout"}, "socketTimeout": {"readTimeout", "writeTimeout"}} {
		millis := take(options, name)
		if millis == "" {
			continue
		}
		if _, err := strconv.ParseUint(millis, 10, 31); err != nil {
			return fmt.Errorf("%s: is not a number of milliseconds; write it as in %[1]s=5000", name)
		}
		for _, our := range ours {
			options.Add(our, millis+"ms")
		}
	}

	on, off := map[string]bool{}, map[string]bool{}
	for _, name := range []string{"useSSL", "useSsl", "requireSSL", "verifyServerCertificate", "trustServerCertificate", "useCompression"} {
		switch strings.ToLower(take(options, name)) {
		case "":
		case "true", "yes", "1":
			on[name] = true
		case "false", "no", "0":
			off[name] = true
		default:
			return fmt.Errorf("%s: write true or false", name)
		}
	}
	if on["useCompression"] {
		options.Set("compress", "true")
	}
	var mode string
	switch {
	case options.Has("tls"): // Go's own option says more exactly
	case off["useSSL"], off["useSsl"]:
		mode = "DISABLED"
	case on["useSsl"] && !on["trustServerCertificate"], on["useSSL"] && off["trustServerCertificate"]: // as MariaDB's driver does
		mode = "VERIFY_IDENTITY"
	case on["verifyServerCertificate"]:
		mode = "VERIFY_CA"
	case on["useSSL"], on["useSsl"], on["requireSSL"]:
		mode = "REQUIRED"
	}
	options.Set("sslMode", cmp.Or(options.Get("sslMode"), mode))
	return nil
}

// setVariables applies JDBC's sessionVariables. The driver writes "SET name = value", which carries the rest of the list along.
func setVariables(config *mysql.Config, list string) {
	name, value, found := strings.Cut(list, "=")
	if !found {
		return
	}
	if config.Params == nil {
		config.Params = map[string]string{}
	}
	config.Params[name] = value
}

var (
	aboutTLS = regexp.MustCompile(`(?i)ssl|tls|cert|trust|keystore|cipher|verify|^encrypt$`)
	tlsNames = []string{"ssl", "tls", "sslca", "sslkey", "sslcert", "sslmode", "usessl", "requiressl"}
)

// dropForeignOptions passes over the options of other languages' drivers. It is given what Go's
// driver does not know, and would set as session variables, whose names are words_with_underscores.
func dropForeignOptions(options map[string]string, isJDBC bool, tlsOptions string) error {
	for _, name := range slices.Sorted(maps.Keys(options)) {
		lower := strings.ToLower(name)
		isNear := func(known string) bool { return levenshtein.ComputeDistance(lower, known) <= 2 }
		switch {
		case aboutTLS.MatchString(name), slices.ContainsFunc(tlsNames, isNear):
			return fmt.Errorf("the option %q is unknown, and passing over it could weaken TLS; use %s with PEM files", name, tlsOptions)
		case !strings.Contains(name, "_") && (isJDBC || name != lower):
			delete(options, name)
		}
	}
	return nil
}
