// Package serverurl parses a URL that may hold a password, with errors that
// never show it. Those of net/url quote the whole URL.
package serverurl

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// Parse returns text as a URL that has a host and one of the schemes.
func Parse(text string, schemes ...string) (*url.URL, error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(text), "://")
	if !slices.Contains(schemes, strings.ToLower(scheme)) {
		return nil, fmt.Errorf("the URL must start with one of %s://", strings.Join(schemes, "://, "))
	}
	u, err := url.Parse(scheme + "://" + rest)
	// An @ beyond the host means that a bare / ? or # has cut the password in two.
	if err != nil || u.Fragment != "" || strings.Contains(u.EscapedPath()+u.RawQuery, "@") {
		return nil, errors.New("the URL is malformed; give one host:port, and in a password write % / ? # @ as %25 %2F %3F %23 %40")
	}
	if u.Hostname() == "" {
		return nil, fmt.Errorf("the URL names no host; write it as %s://user:password@host:port", u.Scheme)
	}
	return u, nil
}
