package service_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
)

func TestAClockGlitchEndsWithItsCorrection(t *testing.T) {
	t.Parallel()
	for name, restart := range map[string]bool{"the node runs on": false, "the node dies in it": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tap, store := testenv.Tap(t, testenv.MySQL(t))
			n := start(t, store)
			limited := newQueue(t, n, `"max_rate": 100`)
			failing := newQueue(t, n, `"retry": {"max_attempts": 1000, "min_backoff": "1s", "max_backoff": "1s"}`)
			slow, pulled := newQueue(t, n, `"timeout": "1m"`), newQueue(t, n, "")
			pulled.ok("PUT ", `{"pull": {}, "timeout": "2s", "retry": {"min_backoff": "1s", "max_backoff": "1s"}}`)
			failing.answerWith(status(http.StatusInternalServerError))
			answer := make(chan struct{})
			slow.answerWith(func(c callback, w http.ResponseWriter) {
				if c.attempt == 1 {
					select {
					case <-answer:
					case <-t.Context().Done():
					}
					w.WriteHeader(http.StatusInternalServerError)
				}
			})
			lease := func() bool { return pulled.ok("POST /tasks:lease", `{"wait": "1s"}`).at("leases.0.task.id") != "" }

			tap.SetClock(time.Hour)
			past := time.Now().Add(-time.Minute)
			for _, q := range []*queue{limited, failing, slow, pulled} {
				q.fill("during", 1, past, 0)
			}
			limited.awaitState("during00000", "SUCCEEDED")
			failing.awaitState("during00000", "RETRYING")
			slow.awaitCallbacks(1)
			await(t, "a lease", lease)
			later := limited.ok("POST /tasks", `{"id": "later", "due_at": "`+time.Now().Add(2*time.Hour).Format(time.RFC3339)+`"}`).time(t, "task.due_at")
			testenv.AwaitLog(t, n.Node, "the store's clock has stepped")

			if restart {
				db := testenv.OpenApplication(t, store, "DO 0", "")
				await(t, "the step to be stored", func() bool { return db.QueryRow("SELECT 1 FROM delayd_clock_jumps").Scan(new(int)) == nil })
				n.Kill()
			}
			tap.SetClock(0)
			if restart {
				n = start(t, store)
				limited.node, failing.node, slow.node, pulled.node = n, n, n, n
			}
			corrected, tries := time.Now(), len(failing.received())
			limited.fill("after", 3, past, 0)
			limited.awaitCallbacks(4)
			failing.awaitCallbacks(tries + 2)
			await(t, "the abandoned lease to be given out again", lease)
			assert.Less(t, time.Since(corrected), 5*time.Second+2*time.Second+slack, "the lease takes 2 s by itself")

			assert.Equal(t, later, limited.ok("GET /tasks/later", "").time(t, "next_attempt_at"))
			await(t, "a bulk operation to find a task from the glitch", func() bool {
				return limited.ok("POST /tasks:bulkCancel", `{"dry_run": true, "filter": {"id_prefix": "later"}}`).at("matched") == "1"
			})
			if !restart {
				close(answer) // an attempt from the glitch fails well after it
				slow.awaitState("during00000", "SUCCEEDED")
				require.Len(t, slow.received(), 2)
				assert.Equal(t, 2, strings.Count(n.Logs(), "the store's clock has stepped"))
			}
		})
	}
}
