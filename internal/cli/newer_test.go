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

// newer stands before a real node, and replaces some text in its replies to make them those of a later version.
func (u user) newer(oldAndNew ...string) user {
	node, err := url.Parse(u.server)
	require.NoError(u, err)
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(node) },
		ModifyResponse: func(r *http.Response) error {
			defer r.Body.Close()
			body, err := io.ReadAll(r.Body)
			r.Header.Del("Content-Length")
			r.Body = io.NopCloser(bytes.NewBufferString(strings.NewReplacer(oldAndNew...).Replace(string(body))))
			return err
		},
	})
	u.Cleanup(proxy.Close)
	return user{u.T, proxy.URL}
}

func TestANewerServerIsUnderstoodAndLosesNoSetting(t *testing.T) {
	u := newUser(t)
	u.run("queue put q --url " + unused)
	u.run("task schedule q a --delay 1d")

	later := u.newer(`"retry":{`, `"retry":{"steps":["1s"],`, `"SCHEDULED"`, `"LATER"`, `"attempts":`, `"later":[1],"attempts":`)
	assert.Regexp(t, `\nq +a `, later.run("task list q"))
	assert.Equal(t, "a", later.json("task get q a")["id"])
	later.fails("has retry.steps, which this program does not know", "queue put q --max-attempts 3")
	later.fails("has retry.steps, which this program does not know", "queue apply -f", u.file("{name: q, pull: {}}"))

	unset := u.newer(`"retry":{`, `"later":false,"retry":{"steps":[],`)
	assert.Equal(t, "changed q\n  retry.max_attempts: 100 -> 3\n", unset.run("queue put q --max-attempts 3"))
}
