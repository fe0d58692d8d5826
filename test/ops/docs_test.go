package ops_test

import (
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
)

// The tutorial's sh blocks run as one script, on free ports. Its text blocks are what they print, with … for any text.
func TestTheTutorialWorksAsItIsWritten(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"sqlite3", "curl", "python3"} {
		if _, err := exec.LookPath(program); err != nil {
			testenv.Skip(t, program+" is not installed: run `apt-get install "+program+"`")
		}
	}
	node, receiverPort := "127.0.0.1:"+testenv.FreePort(t), testenv.FreePort(t)
	tutorial := strings.NewReplacer("127.0.0.1:7080", node, "9000", receiverPort).Replace(read(t, "docs/tutorial.md"))
	script, printed := "trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT\n", ""
	for _, block := range regexp.MustCompile("(?s)```(sh|text)\n(.*?)```").FindAllStringSubmatch(tutorial, -1) {
		if block[1] == "sh" {
			script += block[2]
		} else {
			printed += strings.ReplaceAll(regexp.QuoteMeta(block[2]), "…", ".*")
		}
	}
	shell := exec.CommandContext(t.Context(), "bash", "-e", "-o", "pipefail", "-c", script)
	shell.Dir = t.TempDir()
	shell.Env = []string{"PATH=" + filepath.Dir(testenv.Build(t, "./cmd/delayd")) + ":" + os.Getenv("PATH"), "DELAYD_SERVER=http://" + node}
	output, err := shell.CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Regexp(t, "^"+printed+"$", string(output))
}

// assertLeadsSomewhere checks a link from the project's root, with any #heading.
func assertLeadsSomewhere(t *testing.T, link, from string) {
	file, anchor, _ := strings.Cut(link, "#")
	if _, err := os.Stat("../../" + file); !assert.NoError(t, err, "in %s", from) || anchor == "" {
		return
	}
	var anchors []string
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(read(t, file), -1) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	assert.Contains(t, anchors, anchor, "%s links to %s", from, link)
}

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	for _, page := range append(pages, "README.md", "CONTRIBUTING.md", "CHANGELOG.md", "bench/README.md", "examples/shop/README.md") {
		page = strings.TrimPrefix(page, "../../")
		for _, link := range regexp.MustCompile(`\]\(([^):]+)\)`).FindAllStringSubmatch(read(t, page), -1) {
			if strings.HasPrefix(link[1], "#") {
				link[1] = path.Base(page) + link[1]
			}
			assertLeadsSomewhere(t, path.Join(path.Dir(page), link[1]), page)
		}
	}
}

func TestEveryAlertLinksToItsRunbook(t *testing.T) {
	t.Parallel()
	for _, rule := range strings.Split(read(t, "deploy/prometheus/alerts.yaml"), "- alert: ")[1:] {
		name, _, _ := strings.Cut(rule, "\n")
		link := regexp.MustCompile(`runbook_url: \S+/(docs/runbooks.md#\S+)`).FindStringSubmatch(rule)
		if assert.NotNil(t, link, name) {
			assertLeadsSomewhere(t, link[1], name)
		}
	}
}
