package service_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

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
