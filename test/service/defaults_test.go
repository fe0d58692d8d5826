package service_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
)

func TestAReplyThatIsPutBackFreezesNoDefault(t *testing.T) {
	t.Parallel()
	store := testenv.SQLite(t)
	n, db := start(t, store), testenv.OpenApplication(t, store, "", "")
	tenWaits := slices.Repeat([]string{"1m"}, 10)
	for _, c := range []struct {
		name, retry, field string
		value              any
		want               string // max_attempts, min_backoff and max_backoff
		storedBy020        bool
	}{
		{name: "a longer schedule", retry: `"schedule": ["1s", "2s"]`, field: "schedule", value: tenWaits, want: "11 1s 5m"},
		{name: "a first schedule", field: "schedule", value: tenWaits, want: "11 1s 5m"},
		{name: "no schedule", retry: `"schedule": ["1s", "2s"]`, field: "schedule", want: "100 1s 5m"},
		{name: "a higher minimum", field: "min_backoff", value: "1h", want: "100 1h 1h"},
		{name: "a lower minimum", retry: `"min_backoff": "1h"`, field: "min_backoff", value: "2s", want: "100 2s 5m"},
		{name: "a higher maximum", retry: `"max_backoff": "10ms"`, field: "max_backoff", value: "1m", want: "100 1s 1m"},
		{name: "an edited default", retry: `"schedule": ["1s", "2s"]`, field: "max_attempts", value: 7, want: "7 1s 5m"},
		{name: "a given value", retry: `"schedule": ["1s", "2s"], "max_attempts": 3`, field: "schedule", value: tenWaits, want: "3 1s 5m"},
		{name: "an old queue", retry: `"schedule": ["1s", "2s"], "max_backoff": "1h"`, field: "schedule", value: tenWaits, want: "11 1s 1h", storedBy020: true},
	} {
		q := newQueue(t, n, `"retry": {`+c.retry+`}`)
		if c.storedBy020 {
			_, err := db.Exec("UPDATE delayd_queues SET settings = json_remove(CAST(settings AS TEXT), '$.retry_defaults') WHERE name = ?", q.name)
			require.NoError(t, err)
		}
		got := q.ok("GET ", "")
		assert.Equal(t, got.at("etag"), q.ok("PUT ", got.body).at("etag"), "%s: the reply as it is changes nothing", c.name)

		var edited map[string]any
		require.NoError(t, json.Unmarshal([]byte(got.body), &edited))
		edited["retry"].(map[string]any)[c.field] = c.value
		body, err := json.Marshal(edited)
		require.NoError(t, err)
		for range 2 { // a saved reply gives the same each time
			r := q.ok("PUT ", string(body))
			assert.Equal(t, c.want, fmt.Sprint(r.at("retry.max_attempts"), " ", r.at("retry.min_backoff"), " ", r.at("retry.max_backoff")), c.name)
		}
	}
}
