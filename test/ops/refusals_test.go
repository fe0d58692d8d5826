package ops_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/delayd/delayd/internal/testenv"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

func TestARefusedScheduleCallIsCountedOnceAndLogged(t *testing.T) {
	t.Parallel()
	node := testenv.Delayd(t, "--tokens-file", save(t, tokensFile))
	must(t, node, "PUT", "/v1/queues/order-timeout", `{"pull": {}}`, "Authorization", "Bearer secret-orders")
	post := func(token, path, body string) {
		call(t, http.DefaultClient, "POST", node.URL+"/v1/queues/"+path, body, "Authorization", "Bearer "+token)
	}
	const good = `{"id": "1", "delay": "1h"}`
	post("secret-write", "order-timeout/tasks", good)
	post("secret-write", "order-timeout/tasks", `{"id": "1", "delay": "1h", "if_exists": "FAIL"}`)
	post("secret-write", "order-timeout/tasks/2:cancel", "")

	post("secret-write", "order-timout/tasks", good)
	post("secret-nobulk", "order-timeout/tasks", `{"id": "1", "delay": "soon"}`)
	post("secret-write", "order-timeout/tasks:batchSchedule", `{"tasks": [`+good+`, {"id": "no time"}]}`)
	post("secret-read", "order-timeout/tasks", good)
	post("retired", "order-timeout/tasks", good)
	tasks := delaydv1.NewTaskServiceClient(dial(t, node, nil))
	for _, token := range []string{"secret-write", "secret-orders", "secret-read", "retired"} {
		_, err := tasks.ScheduleTask(as(t, token), &delaydv1.ScheduleTaskRequest{Queue: "coupons", Id: "1", Delay: durationpb.New(0)})
		require.Error(t, err)
	}

	var counted []string
	for line := range strings.Lines(must(t, node, "GET", "/metrics", "")) {
		if series, found := strings.CutPrefix(line, "delayd_tasks_refused_total"); found && !strings.HasSuffix(line, " 0\n") {
			counted = append(counted, strings.TrimSpace(series))
		}
	}
	assert.Equal(t, []string{
		`{reason="invalid_argument"} 2`, `{reason="permission_denied"} 3`, `{reason="queue_not_found"} 2`, `{reason="unauthenticated"} 2`,
	}, counted)

	const flood = 300
	for range flood {
		post("secret-write", "order-timout/tasks", good)
	}
	require.NoError(t, node.Stop())
	for _, c := range [][3]string{
		{"shop", "order-timout", "QUEUE_NOT_FOUND"}, {"careful", "order-timeout", "INVALID_ARGUMENT"}, {"shop", "order-timeout", "INVALID_ARGUMENT"},
		{"viewer", "order-timeout", "PERMISSION_DENIED"}, {"", "order-timeout", "UNAUTHENTICATED"},
		{"shop", "coupons", "QUEUE_NOT_FOUND"}, {"orders", "coupons", "PERMISSION_DENIED"}, {"viewer", "", "PERMISSION_DENIED"},
	} {
		assert.Contains(t, node.Logs(), fmt.Sprintf(`"WARN","msg":"refused to schedule a task","token":%q,"queue":%q,"reason":%q`, c[0], c[1], c[2]))
	}
	assert.Less(t, strings.Count(node.Logs(), "refused to schedule"), flood/2)
	assert.NotContains(t, node.Logs(), "retired")
}
