package ops_test

import (
	"encoding/json"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/outbox"
)

func promtool(t *testing.T, args ...string) {
	t.Helper()
	if _, err := exec.LookPath("promtool"); err != nil {
		testenv.Skip(t, "promtool is not installed: run `apt-get install prometheus`")
	}
	output, err := exec.Command("promtool", args...).CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func TestTheAlertRules(t *testing.T) {
	t.Parallel()
	for _, rule := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read(t, "deploy/prometheus/alerts.yaml"), -1) {
		assert.Contains(t, read(t, "deploy/prometheus/alerts_test.yaml"), `"`+rule[1]+`"`, "it has no test")
		assert.Contains(t, read(t, "docs/runbooks.md"), "`"+rule[1]+"`", "it is not documented")
	}
	promtool(t, "test", "rules", "../../deploy/prometheus/alerts_test.yaml")
}

func TestTheDashboardsQueriesParse(t *testing.T) {
	t.Parallel()
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal([]byte(read(t, "deploy/grafana/dashboard.json")), &dashboard))
	var rules []map[string]string
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			rules = append(rules, map[string]string{"record": "query", "expr": strings.ReplaceAll(target.Expr, "$__rate_interval", "1m")})
		}
	}
	require.NotEmpty(t, rules)
	text, err := json.Marshal(map[string]any{"groups": []any{map[string]any{"name": "dashboard", "rules": rules}}})
	require.NoError(t, err)
	promtool(t, "check", "rules", "--lint=none", save(t, string(text)))
}

func TestANodeShowsEveryMetricThatIsNamed(t *testing.T) {
	t.Parallel()
	shop := testenv.SQLite(t)
	testenv.OpenApplication(t, shop, outbox.MySQLSchema, outbox.SQLiteSchema)
	node := testenv.Delayd(t, "--admin-token", "root", "--outbox", shop)
	target, _ := receiver(t)
	target.Start()
	for _, step := range [][3]string{
		{"PUT", "live", `{"http": {"url": "` + target.URL + `"}}`},
		{"PUT", "paused", `{"http": {"url": "` + target.URL + `"}}`},
		{"POST", "paused:pause", ""},
		{"POST", "paused/tasks", `{"id": "old", "due_at": "2020-01-01T00:00:00Z"}`},
		{"POST", "paused/tasks", `{"id": "due", "delay": "0s"}`},
		{"POST", "paused/tasks", `{"id": "later", "delay": "1h"}`},
		{"POST", "live/tasks", `{"id": "doomed", "delay": "0s"}`},
		{"PUT", "live/schedules/yearly", `{"every": "366d"}`},
		{"POST", "live/tasks/paid:cancel", `{"allow_missing": true}`},
	} {
		must(t, node, step[0], "/v1/queues/"+step[1], step[2], "Authorization", "Bearer root")
	}
	call(t, target.Client(), "GET", node.URL+"/v1/queues", "")

	var page string
	require.Eventually(t, func() bool {
		page = must(t, node, "GET", "/metrics", "")
		return strings.Contains(page, `delayd_queue_dead_tasks{queue="live"} 1`)
	}, patience, often)
	for _, line := range []string{
		`delayd_store_up 1`, `delayd_backend_up 1`, `delayd_queue_gauges_up 1`,
		`delayd_queue_paused{queue="paused"} 1`, `delayd_queue_paused{queue="live"} 0`, `delayd_queue_holding{queue="live"} 0`,
		`delayd_queue_failing{queue="live"} 0`,
		`delayd_queue_overdue_tasks{queue="paused"} 2`, `delayd_queue_oldest_overdue_seconds{queue="live"} 0`,
		`delayd_calls_total{code="OK",method="ScheduleTask"} 4`, `delayd_calls_refused_total{reason="unauthenticated"} 1`,
	} {
		assert.Contains(t, page, "\n"+line+"\n")
	}
	assert.Regexp(t, `delayd_queue_oldest_overdue_seconds{queue="paused"} [0.]*[1-9]`, page)
	assert.Regexp(t, `delayd_build_info{.*,version=".+"} 1`, page)
	// An increase is seen only from a series that was there before.
	assert.Regexp(t, `delayd_outbox_rows_total{.*result="refused"} 0`, page)

	for _, file := range []string{"deploy/prometheus/alerts.yaml", "deploy/grafana/dashboard.json", "docs/monitoring.md"} {
		names := regexp.MustCompile(`delayd_[a-z_]+`).FindAllString(read(t, file), -1)
		require.NotEmpty(t, names)
		for _, name := range names {
			if name == "delayd_store_outage" {
				continue // shown only during one, as test/service checks
			}
			assert.True(t, regexp.MustCompile(`(?m)^`+name+`(_bucket)?[ {]`).MatchString(page), "%s names %s", file, name)
		}
	}
	for _, shown := range regexp.MustCompile(`# TYPE (delayd_\w+)`).FindAllStringSubmatch(page, -1) {
		assert.True(t, strings.Contains(read(t, "docs/monitoring.md"), "`"+shown[1]+"`"), "%s is not documented", shown[1])
	}
}

func TestTheManualAndTheManifestsKeepUpWithTheFlags(t *testing.T) {
	t.Parallel()
	help, err := exec.Command(testenv.Build(t, "./cmd/delayd"), "serve", "--help").Output()
	require.NoError(t, err)
	var variables []string
	for _, flag := range regexp.MustCompile(`(?m)^ +--([a-z-]+)`).FindAllStringSubmatch(string(help), -1) {
		assert.True(t, strings.Contains(read(t, "docs/configuration.md"), "`--"+flag[1]+"`"), "--%s is not documented", flag[1])
		variables = append(variables, "DELAYD_"+strings.ToUpper(strings.ReplaceAll(flag[1], "-", "_")))
	}
	for _, file := range []string{"deploy/Dockerfile", "deploy/compose.yaml", "deploy/kubernetes/delayd.yaml"} {
		named := regexp.MustCompile(`DELAYD_[A-Z_]+`).FindAllString(read(t, file), -1)
		assert.Subset(t, variables, named, file)
		assert.Contains(t, named, "DELAYD_STORE", "%s would fall back to SQLite", file)
	}
}
