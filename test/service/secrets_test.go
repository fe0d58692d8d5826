package service_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
)

func TestAMaskedSecretStaysWithItsServer(t *testing.T) {
	q := newQueue(t, start(t, testenv.SQLite(t), "--no-dispatch"), "")
	for field, settings := range map[string]string{
		"http.headers": `{"http": {"url": "http%s://%s", "headers": {"X-Key": "%s"}}}`,
		"http.url":     `{"http": {"url": "http%[1]s://u:%[3]s@%[2]s"}}`,
		"amqp.url":     `{"amqp": {"url": "amqp%[1]s://u:%[3]s@%[2]s", "routing_key": "k"}}`,
	} {
		defaultPort := map[string]string{"http": "80", "amqp": "5672"}[field[:4]]
		for _, move := range []struct {
			tls, to string
			kept    bool
		}{
			{"", "localhost/other", true},
			{"", "LocalHost:" + defaultPort + "/a", true},
			{"", "127.0.0.1/a", false},
			{"", "localhost:9/a", false},
			{"s", "localhost:" + defaultPort + "/a", false},
		} {
			before := q.ok("PUT ", fmt.Sprintf(settings, "", "localhost/a", "hunter2"))
			masked := fmt.Sprintf(settings, move.tls, move.to, "****")
			if move.kept {
				kept := q.ok("PUT ", masked)
				assert.Equal(t, kept, q.ok("PUT ", fmt.Sprintf(settings, move.tls, move.to, "hunter2")), "the real value changes nothing")
				continue
			}
			q.refused("PUT ", masked, http.StatusBadRequest, "INVALID_ARGUMENT", field+": a masked")
			assert.Equal(t, before, q.ok("GET ", ""))
			q.ok("PUT ", fmt.Sprintf(settings, move.tls, move.to, "hunter2"))
		}
	}

	const withHeaders = `{"http": {"url": "http://localhost/", "headers": {%s}}}`
	q.ok("PUT ", fmt.Sprintf(withHeaders, `"X-Key": "hunter2", "Host": "stock"`))
	q.ok("PUT ", fmt.Sprintf(withHeaders, `"X-Key": "****", "Host": "****"`))
	q.refused("PUT ", fmt.Sprintf(withHeaders, `"X-Key": "****", "host": "other"`), http.StatusBadRequest, "INVALID_ARGUMENT", `give "X-Key" again`)
}

func TestAQuerysValueReachesOnlyTheReceiver(t *testing.T) {
	t.Parallel()
	q := newQueue(t, start(t, testenv.SQLite(t), "--log-level", "debug"), "")
	queries := make(chan string, 1)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		queries <- r.URL.RawQuery
		http.Error(w, "Cannot POST "+r.RequestURI, http.StatusNotFound)
	}))
	defer receiver.Close()
	q.url = receiver.URL + "/hook?token=hunter2"
	q.url = q.put("").at("http.url")
	assert.Equal(t, receiver.URL+"/hook?token=****", q.url)
	q.put(`"retry": {"max_attempts": 1}, "disable_hold": true`)
	q.ok("POST /tasks", `{"id": "a", "delay": "0s"}`)
	assert.Equal(t, "token=hunter2", <-queries)
	assert.Contains(t, q.awaitState("a", "DEAD").body, "Cannot POST /hook?token=****")

	receiver.Close()
	q.ok("POST /tasks", `{"id": "b", "delay": "0s"}`)
	dead, audit := q.awaitState("b", "DEAD"), q.call(t, "GET /v1/audit", "")
	assert.Contains(t, audit.body, "token=****")
	assert.NotContains(t, dead.body+audit.body+q.call(t, "GET /v1/queues", "").body+q.Logs(), "hunter2")
}

func TestOnlyItsOwnerCanReadASQLiteStore(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "delayd.db")
	n := start(t, "sqlite:"+path)
	for _, when := range []string{"new", "as an earlier version left it"} {
		n.Kill() // which leaves all three files
		for _, file := range []string{path, path + "-wal", path + "-shm"} {
			info, err := os.Stat(file)
			require.NoError(t, err)
			assert.Equal(t, os.FileMode(0o600), info.Mode(), "%s, %s", file, when)
			require.NoError(t, os.Chmod(file, 0o644))
		}
		require.NoError(t, n.Start())
	}
}
