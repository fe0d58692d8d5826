package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
)

const (
	secret      = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3"
	otherSecret = "whsec_YWJjZGVmMDEyMzQ1Njc4OWFiY2RlZjAx"
	// unused is the target of queues whose tasks never fall due.
	unused = "http://127.0.0.1:9/"
)

// screen collects what a command prints, and may be read meanwhile.
type screen struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *screen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

func newRoot() *cobra.Command {
	root := &cobra.Command{Use: "delayd", SilenceUsage: true, SilenceErrors: true}
	root.AddCommand(Commands(func(*pflag.FlagSet) error { return nil })...)
	return root
}

func execute(ctx context.Context, out, notes *screen, args ...string) error {
	root := newRoot()
	root.SetArgs(args)
	root.SetIn(strings.NewReader(""))
	root.SetOut(out)
	root.SetErr(notes)
	return root.ExecuteContext(ctx)
}

// user types commands. A line is split at spaces, and further arguments are taken whole.
type user struct {
	*testing.T
	server string
}

func newUser(t *testing.T) user { return user{t, testenv.Delayd(t).URL} }

func (u user) try(line string, more ...string) (out, notes string, err error) {
	var stdout, stderr screen
	err = execute(u.Context(), &stdout, &stderr, slices.Concat(strings.Fields(line), more, []string{"--server", u.server})...)
	return stdout.String(), stderr.String(), err
}

func (u user) run(line string, more ...string) string {
	u.Helper()
	out, _, err := u.try(line, more...)
	require.NoError(u, err, line)
	return out
}

func (u user) fails(message, line string, more ...string) {
	u.Helper()
	_, _, err := u.try(line, more...)
	assert.ErrorContains(u, err, message, line)
}

func (u user) json(line string) (reply map[string]any) {
	u.Helper()
	require.NoError(u, json.Unmarshal([]byte(u.run(line+" --json")), &reply))
	return reply
}

func (u user) await(queue, id, state string) {
	u.Helper()
	eventually(u.T, func() bool {
		out, _, _ := u.try("task get --json " + queue + " " + id)
		return strings.Contains(out, `"state":"`+state+`"`)
	})
}

func eventually(t *testing.T, done func() bool) {
	t.Helper()
	require.Eventually(t, done, time.Minute, 20*time.Millisecond)
}

func (u user) file(content string) string {
	path := filepath.Join(u.TempDir(), "file")
	require.NoError(u, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// listen starts delayd listen, and types the "queue put" line that it shows.
func (u user) listen(args ...string) *screen {
	var out, notes screen
	ended := make(chan error, 1)
	go func() {
		ended <- execute(u.Context(), &out, &notes, append([]string{"listen", "--addr", "0"}, args...)...)
	}()
	u.Cleanup(func() { assert.NoError(u, <-ended) })
	line := regexp.MustCompile(`queue put demo --url \S+`)
	eventually(u.T, func() bool { return line.MatchString(notes.String()) })
	u.run(line.FindString(notes.String()))
	return &out
}

func TestEveryHelpHasExamplesThatParse(t *testing.T) {
	words := regexp.MustCompile(`"[^"]*"|'[^']*'|\S+`)
	var walk func(*cobra.Command)
	walk = func(parent *cobra.Command) {
		for _, cmd := range parent.Commands() {
			assert.NotEmpty(t, cmd.Example, cmd.CommandPath())
			for line := range strings.Lines(cmd.Example) {
				command := append(words.FindAllString(line, -1), "#")
				end := slices.IndexFunc(command, func(word string) bool { return word == "#" || word == "|" || word == ">" })
				found, args, err := newRoot().Find(command[1:end])
				require.NoError(t, err, line)
				assert.NoError(t, found.ParseFlags(args), line)
				assert.NoError(t, found.ValidateArgs(found.Flags().Args()), line)
			}
			walk(cmd)
		}
	}
	walk(newRoot())
}

func TestTheProgram(t *testing.T) {
	const token = "a-token-long-enough-for-an-admin"
	node := testenv.Delayd(t, "--admin-token", token)
	run := func(line string, env ...string) (string, int) {
		cmd := exec.CommandContext(t.Context(), node.Program, strings.Fields(line)...)
		cmd.Env = append([]string{"GORACE=atexit_sleep_ms=0", "DELAYD_SERVER=" + node.URL, "DELAYD_TOKEN=" + token}, env...)
		out, _ := cmd.CombinedOutput()
		return string(out), cmd.ProcessState.ExitCode()
	}
	for _, c := range []struct {
		line, env, want string
		status          int
	}{
		{line: "version", want: "delayd "},
		{line: "queue put orders --url " + unused, want: "created orders"},
		{line: "__complete task get o", want: "orders\n"},
		{line: "__complete bulk run orders --state s", want: "scheduled\nretrying\n:4"},
		{line: "queue list", env: "DELAYD_TOKEN=", want: "DELAYD_TOKEN", status: 1},
		{line: "queue lsit", want: `no command "lsit"`, status: 1},
		{line: "queue create orders --url x", want: `no command "create"`, status: 1},
		{line: "queues", want: "unknown command", status: 1},
		{line: "task cancel orders a b", want: "2 of 2 tasks failed", status: 1},
	} {
		out, status := run(c.line, strings.Fields(c.env)...)
		assert.Contains(t, out, c.want, c.line)
		assert.Equal(t, c.status, status, c.line)
	}
}
