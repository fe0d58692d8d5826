package gateway_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/grpc/codes"

	"github.com/delayd/delayd/internal/api/gateway"
	"github.com/delayd/delayd/internal/task"
)

var noContent = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })

func TestLocalOnlyRefusesOtherSites(t *testing.T) {
	const link = "Sec-Fetch-Site=cross-site Sec-Fetch-Mode=navigate Sec-Fetch-Dest=document"
	for _, c := range []struct {
		name, line, headers string
		allowed             bool
	}{
		{"curl", "POST /v1/queues/q:pause", "", true},
		{"the console", "POST /v1/queues/q:pause", "Sec-Fetch-Site=same-origin Origin=http://localhost:7080", true},
		{"the console in an old browser", "POST /v1/queues/q:pause", "Origin=http://localhost:7080", true},
		{"a typed address", "GET /v1/queues", "Sec-Fetch-Site=none Sec-Fetch-Mode=navigate", true},
		{"a link to the console", "GET /", link, true},
		{"a link to the API", "GET /v1/queues", link, false},
		{"a crooked link to the API", "GET /x/../v1/queues", link, false},
		{"a form", "POST /", link, false},
		{"a frame", "GET /", "Sec-Fetch-Site=cross-site Sec-Fetch-Mode=navigate Sec-Fetch-Dest=iframe", false},
		{"a read", "GET /v1/queues", "Sec-Fetch-Site=cross-site Sec-Fetch-Mode=no-cors", false},
		{"a read of the metrics", "GET /metrics", "Sec-Fetch-Site=cross-site Sec-Fetch-Mode=cors", false},
		{"another port", "POST /v1/queues/q:pause", "Sec-Fetch-Site=same-site Origin=http://localhost:3000", false},
		{"an old browser", "GET /v1/queues", "Origin=https://shop.example", false},
		{"a sandboxed page", "POST /v1/queues/q:pause", "Origin=null", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := request(c.line)
			r.Host = "localhost:7080"
			for header := range strings.FieldsSeq(c.headers) {
				name, value, _ := strings.Cut(header, "=")
				r.Header.Set(name, value)
			}
			w := send(gateway.LocalOnly(noContent, true), r)
			if c.allowed {
				assert.Equal(t, http.StatusNoContent, w.Code)
			} else {
				assert.Contains(t, refusal(t, w, http.StatusForbidden, codes.PermissionDenied, task.PermissionDenied), "another site")
			}
		})
	}
}

func TestLocalOnlyRefusesNamesThatDNSCouldRebind(t *testing.T) {
	for host, want := range map[string]int{
		"localhost": 204, "LOCALHOST.:7080": 204, "delayd.localhost:7080": 204, "127.0.0.1:7080": 204, "[::1]:7080": 204,
		"shop.example:7080": 403, "localhost.example": 403, "127.0.0.1.example:7080": 403, "notlocalhost": 403,
	} {
		r := request("GET /")
		r.Host = host
		assert.Equal(t, want, send(gateway.LocalOnly(noContent, true), r).Code, host)
		assert.Equal(t, http.StatusNoContent, send(gateway.LocalOnly(noContent, false), r).Code, host)
	}
}
