package testenv

import (
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv/throwaway"
)

// Node is a `delayd serve` process.
type Node = throwaway.Node

// Delayd starts `delayd serve` on free ports, with more arguments. The test
// fails if the node reports a data race, and a failed test shows the node's log.
func Delayd(t testing.TB, args ...string) *Node {
	t.Helper()
	return DelaydWith(t, Options{}, args...)
}

// Options vary a node beyond its arguments.
type Options struct {
	Tags string   // build tags, separated by commas
	Env  []string // NAME=value
	// NoRace builds it without the race detector, which multiplies its memory.
	NoRace bool
}

// DelaydWith is Delayd with options.
func DelaydWith(t testing.TB, options Options, args ...string) *Node {
	t.Helper()
	// By default the race detector sleeps a second at exit.
	env := append([]string{"GORACE=atexit_sleep_ms=0"}, options.Env...)
	node, err := throwaway.StartNode(build(t, "./cmd/delayd", options.Tags, hasRace() && !options.NoRace), env, args...)
	check(t, err)
	t.Cleanup(func() {
		defer node.Close()
		node.Kill()
		logs := node.Logs()
		if race := strings.Index(logs, "WARNING: DATA RACE"); race >= 0 {
			t.Errorf("delayd at %s has a data race:\n%.16000s", node.HTTPAddr, logs[race:])
		} else if t.Failed() {
			t.Logf("the log of delayd at %s ends:\n%s", node.HTTPAddr, logs[max(0, len(logs)-16000):])
		}
	})
	return node
}

// AwaitLog waits until a node's log matches a regular expression. A line may be written after the effect that it tells of.
func AwaitLog(t testing.TB, node *Node, pattern string) {
	t.Helper()
	line := regexp.MustCompile(pattern)
	require.Eventually(t, func() bool { return line.MatchString(node.Logs()) }, time.Minute, 10*time.Millisecond, "the log to match %s", pattern)
}

// Build returns the program of a main package such as "./cmd/delayd". It is
// compiled once in a test binary, and with the race detector if the test is.
func Build(t testing.TB, pkg string, tags ...string) string {
	t.Helper()
	return build(t, pkg, strings.Join(tags, ","), hasRace())
}

func hasRace() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func build(t testing.TB, pkg, tags string, race bool) string {
	t.Helper()
	flags := []string{"-tags=" + tags}
	if race {
		flags = append(flags, "-race")
	}
	return once(t, pkg+strings.Join(flags, " "), func() (string, error) { return throwaway.Build(pkg, flags...) })
}
