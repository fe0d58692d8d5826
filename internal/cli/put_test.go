package cli

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
)

func TestPutsAtOnceLoseNothing(t *testing.T) {
	u := user{t, testenv.Delayd(t, "--store", testenv.MySQL(t)).URL}
	var puts sync.WaitGroup
	for i := range 10 {
		puts.Go(func() {
			_, _, err := u.try(fmt.Sprintf("queue put q --url %s --header X-%d:a", unused, i))
			assert.NoError(t, err)
		})
	}
	puts.Wait()
	assert.Len(t, u.json("queue get q")["http"].(map[string]any)["headers"], 10)
}

func TestOnlyIfEtagMakesAPutConditional(t *testing.T) {
	u := newUser(t)
	put := func(name, body string) string {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, u.server+queuePath(name), strings.NewReader(body))
		require.NoError(t, err)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		reply, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		return fmt.Sprintf("%d %s", response.StatusCode, reply)
	}
	with := func(etag any) string {
		return fmt.Sprintf(`{"http": {"url": %q}, "max_rate": 9, "if_etag": %q}`, unused, etag)
	}
	const stale = `^409 .*if_etag: .*QUEUE_CHANGED`

	u.run("queue put q --url " + unused)
	whole, first := u.run("queue get q --json"), u.json("queue get q")["etag"]
	u.run("queue put q --max-rate 5")
	assert.Regexp(t, stale, put("q", with(first)))
	assert.Regexp(t, stale, put("q", with("")))
	assert.Equal(t, 5.0, u.json("queue get q")["max_rate"])
	assert.Regexp(t, "^200", put("q", whole), "an old reply, sent back whole")
	assert.Regexp(t, "^200", put("copy", whole), "under another name")

	current := u.json("queue get q")["etag"]
	u.run("queue pause q")
	assert.Regexp(t, `^200 .*"max_rate":9`, put("q", with(current)), "a pause is no change of settings")

	u.run("queue delete q --force")
	assert.Regexp(t, stale, put("q", with(first)))
	assert.Regexp(t, "^200", put("q", with("")))
	assert.Regexp(t, stale, put("q", with(first)), "another queue of that name")
}

func TestADryRunSaysWhatWouldChange(t *testing.T) {
	u := newUser(t)
	const target = "  http: {url: '" + unused + "', headers: {X-Key: one}}\n"
	u.run("queue apply -f", u.file("- name: a\n"+target+"- name: b\n"+target+"- name: c\n"+target))
	before := u.run("queue list --json")
	file := u.file("- name: a\n" + target + "- name: b\n  timeout: 3s\n" + target + "- name: c\n" + strings.Replace(target, "one", "two", 1) + "- name: d\n" + target)
	const want = "unchanged a\nwould change b\n  timeout: 10s -> 3s\nwould change c\n  a header's value, a password or a value in the URL's query, which stays masked\n" +
		"would create d, which delivers to " + unused + "\n"
	assert.Equal(t, want, u.run("queue apply --dry-run -f", file))
	u.fails("timeout: is 9d", "queue apply --dry-run -f", u.file("- name: a\n  timeout: 9d\n"+target))
	assert.Equal(t, before, u.run("queue list --json"))
	assert.Equal(t, strings.NewReplacer("would change", "changed", "would create", "created").Replace(want), u.run("queue apply -f", file))
}

func TestTheListShowsAHold(t *testing.T) {
	u := user{t, testenv.Delayd(t, "--store", testenv.MySQL(t)).URL}
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	defer down.Close()
	u.run("queue put calm --url " + unused)
	u.run("queue put q --url " + down.URL)
	for i := range 40 {
		u.run(fmt.Sprintf("task schedule q t%d --delay 0s", i))
	}
	eventually(t, func() bool {
		out, _, _ := u.try("queue list")
		return strings.Contains(out, "HTTP 503")
	})
	assert.Regexp(t, `HOLD\ncalm .* -\nq .* since .*: HTTP 503`, u.run("queue list"))
	assert.Equal(t, "unchanged calm\nunchanged q\n", u.run("queue apply -f", u.file(u.run("queue list --json"))))
}

func TestALadderTakesItsOwnMaxAttemptsWithIt(t *testing.T) {
	u := newUser(t)
	u.run("queue put q --pull --retry-schedule 15s,3m")
	assert.Contains(t, u.run("queue put q --unset retry-schedule"), "retry.max_attempts: 3 -> 100")
	u.run("queue put q --retry-schedule 15s,3m --max-attempts 9")
	assert.NotContains(t, u.run("queue put q --unset retry-schedule"), "max_attempts")
}

func TestABackoffFollowsTheOtherUntilItIsGiven(t *testing.T) {
	u := newUser(t)
	u.run("queue put q --pull")
	assert.Contains(t, u.run("queue put q --min-backoff 1h"), "retry.max_backoff: 5m -> 1h")
	assert.Contains(t, u.run("queue put q --min-backoff 2s"), "retry.max_backoff: 1h -> 5m")
	assert.Contains(t, u.run("queue put q --max-backoff 5m"), "follow their defaults")
	u.fails("retry.max_backoff: is 5m", "queue put q --min-backoff 1h")
}
