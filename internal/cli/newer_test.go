package cli

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// newer stands before a real node, and makes its replies those of a later
// version. It takes the later settings out of each request, which it passes to sent.
func (u user) newer() (_ user, sent <-chan string) {
	toNewer := strings.NewReplacer(`"retry":{`, `"later":{"n":12345678901234567890},"retry":{"steps":["1s"],`,
		`"SCHEDULED"`, `"PARKED"`, `"attempts":`, `"later":[1],"attempts":`)
	toOlder := strings.NewReplacer(`,"later":{"n":12345678901234567890}`, "", `,"steps":["1s"]`, "")
	node, err := url.Parse(u.server)
	require.NoError(u, err)
	requests := make(chan string, 10)
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(node)
			if r.In.Method == http.MethodPut {
				body, _ := io.ReadAll(r.In.Body)
				requests <- string(body)
				r.Out.Body, r.Out.ContentLength = io.NopCloser(strings.NewReader(toOlder.Replace(string(body)))), -1
			}
		},
		ModifyResponse: func(r *http.Response) error {
			defer r.Body.Close()
			body, err := io.ReadAll(r.Body)
			r.Header.Del("Content-Length")
			r.Body = io.NopCloser(bytes.NewBufferString(toNewer.Replace(string(body))))
			return err
		},
	})
	u.Cleanup(proxy.Close)
	return user{u.T, proxy.URL}, requests
}

func TestANewerServerIsUnderstoodAndLosesNoSetting(t *testing.T) {
	u := newUser(t)
	u.run("queue put q --url " + unused)
	u.run("task schedule q a --delay 1d")
	u, sent := u.newer()

	assert.Regexp(t, `\nq +a `, u.run("task list q"))
	assert.Contains(t, u.run("task get q a"), "PARKED")
	assert.Subset(t, u.json("task get q a"), map[string]any{"id": "a", "state": "PARKED", "later": []any{1.0}})
	assert.Regexp(t, `retry.steps:? +\["1s"\]`, u.run("queue get q"))

	assert.Equal(t, "changed q\n  retry.max_attempts: 100 -> 3\n", u.run("queue put q --max-attempts 3"))
	request := <-sent
	assert.Contains(t, request, `"later":{"n":12345678901234567890}`)
	assert.Regexp(t, `"retry":\{[^}]*"steps":\["1s"\]\}`, request)
	u.fails("later: is not a field", "queue apply -f", u.file("{name: q, later: 1}"))
}
