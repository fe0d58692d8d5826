package service_test

import (
	"fmt"
	"testing"

	"github.com/delayd/delayd/internal/testenv"
)

func TestAStaleEtagIsRefusedUnlessAWholeReplyIsSentBack(t *testing.T) {
	t.Parallel()
	q := newQueue(t, start(t, testenv.SQLite(t)), "")
	saved := q.ok("GET ", "")
	q.put(fmt.Sprintf(`"max_rate": 1, "etag": %q`, saved.at("etag")))
	q.refused("PUT ", fmt.Sprintf(`{"http": {"url": %q}, "etag": %q}`, q.url, saved.at("etag")), 409, "QUEUE_CHANGED", "etag")
	q.ok("PUT ", saved.body)
	q.ok("PUT -copy", fmt.Sprintf(`{"http": {"url": %q}, "etag": %q}`, q.url, saved.at("etag")))
}
