// Package databases follows the docs on setting up a database, as they are written, on the servers that users have.
package databases

import (
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
)

// unused is the target of queues whose tasks never fall due.
const unused = "http://127.0.0.1:9/"

// delayd runs a command, with more variables, and returns what it prints.
func delayd(t *testing.T, line string, env ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testenv.Build(t, "./cmd/delayd"), strings.Fields(line)...)
	cmd.Env = append(env, "GORACE=atexit_sleep_ms=0")
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s: %s", line, out)
	return string(out)
}

func on(node *testenv.Node) string { return "DELAYD_SERVER=" + node.URL }

func assertWorks(t *testing.T, node *testenv.Node) {
	t.Helper()
	delayd(t, "queue put works --url "+unused, on(node))
	delayd(t, "task schedule works a --delay 1d", on(node))
	assert.Contains(t, delayd(t, "task cancel works a", on(node)), "PREVENTED")
}

// inTheGuide returns the one group of a pattern's first match in a page of the manual.
func inTheGuide(t *testing.T, page, pattern string) string {
	guide, err := os.ReadFile("../../docs/" + page + ".md")
	require.NoError(t, err)
	match := regexp.MustCompile(pattern).FindSubmatch(guide)
	require.NotNil(t, match, pattern)
	return string(match[1])
}

func await(t *testing.T, done func() bool) {
	t.Helper()
	require.Eventually(t, done, time.Minute, 50*time.Millisecond)
}

func hasTask(node *testenv.Node, queue, id string) bool {
	reply, err := http.Get(node.URL + "/v1/queues/" + queue + "/tasks/" + id)
	return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK
}
