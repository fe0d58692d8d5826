package gateway

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/delayd/delayd/internal/task"
)

// LocalOnly guards a server that has no authentication from the web pages that
// its operator visits: it refuses what a browser sends for another site, reads
// included, but for a followed link to a page outside the API.
//
// A site can also point its own name at 127.0.0.1, and so become the same
// origin. checkHost refuses that too, and suits a server on a loopback address.
func LocalOnly(next http.Handler, checkHost bool) http.Handler {
	protection := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asWrite := *r // the protection lets every read through
		asWrite.Method = http.MethodPost
		switch {
		case checkHost && !isLocalHost(r.Host):
			writeError(w, http.StatusForbidden, codes.PermissionDenied, task.PermissionDenied, fmt.Sprintf(
				"Host: %s is refused while authentication is off; use localhost or 127.0.0.1, or start delayd with --admin-token", task.Quote(r.Host)))
		case protection.Check(&asWrite) != nil && !followsLink(r):
			writeError(w, http.StatusForbidden, codes.PermissionDenied, task.PermissionDenied,
				"a request from another site's page is refused while authentication is off; call delayd from a server, or open its own console")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// isLocalHost reports whether a Host header is one that no stranger's DNS can answer for.
func isLocalHost(host string) bool {
	name := strings.TrimSuffix(strings.ToLower((&url.URL{Host: host}).Hostname()), ".")
	_, notAddress := netip.ParseAddr(name)
	return notAddress == nil || name == "" || name == "localhost" || strings.HasSuffix(name, ".localhost")
}

func followsLink(r *http.Request) bool {
	return r.Method == http.MethodGet && !strings.HasPrefix(path.Clean(r.URL.Path)+"/", "/v1/") &&
		r.Header.Get("Sec-Fetch-Mode") == "navigate" && r.Header.Get("Sec-Fetch-Dest") == "document"
}
