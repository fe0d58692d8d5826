package dburl

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// urlParts is a server's URL, unescaped. The user and the password have been taken out of the options.
type urlParts struct {
	user, password, hosts, database string
	options                         url.Values
}

// splitURL reads what follows a URL's scheme.
func splitURL(rest string) (urlParts, error) {
	at, err := endOfUser(rest)
	if err != nil {
		return urlParts{}, err
	}
	user, password, _ := strings.Cut(rest[:max(at, 0)], ":")
	location, query, _ := strings.Cut(rest[at+1:], "?")
	hosts, database, _ := strings.Cut(location, "/")
	options, err := url.ParseQuery(strings.ReplaceAll(query, "&amp;", "&")) // as it is written in XML
	if err != nil {
		return urlParts{}, errors.New("the options after ? are malformed; write name=value&name=value, escaping special characters")
	}
	return urlParts{
		user: cmp.Or(unescape(user), take(options, "user")), password: cmp.Or(unescape(password), take(options, "password")),
		hosts: hosts, database: unescape(strings.TrimSuffix(database, "/")), options: options,
	}, nil
}

var (
	loginOption = regexp.MustCompile(`(?i)\?([^?]*[&;])?(user|password)=`)
	anyOption   = regexp.MustCompile(`/[^@]*[?;&][\w.-]+=`)
)

// endOfUser returns the place of the @ before the host, or -1. It is found by hand,
// since people paste passwords with an unescaped # / ? or @, before the host or among the options.
func endOfUser(rest string) (int, error) {
	if options := loginOption.FindStringIndex(rest); options != nil {
		rest = rest[:options[0]]
	}
	at := strings.LastIndexByte(rest, '@')
	if anyOption.MatchString(rest[:max(at, 0)]) {
		return 0, errors.New("the URL's last @ could end the password or belong to an option; options start with ?; write / in a password as %2F, and @ in an option as %40")
	}
	return at, nil
}

// withPorts gives each of a list of hosts its port.
func withPorts(hosts, usualPort, form string) (string, error) {
	hosts = strings.TrimSuffix(strings.TrimPrefix(hosts, "tcp("), ")")
	var addresses []string
	for entry := range strings.SplitSeq(hosts, ",") {
		host, port, err := net.SplitHostPort(entry)
		if err != nil {
			host, port = strings.Trim(entry, "[]"), usualPort
		}
		if _, err := strconv.ParseUint(port, 10, 16); err != nil || host == "" {
			return "", fmt.Errorf("the URL's host or port is malformed; write %s", form)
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
