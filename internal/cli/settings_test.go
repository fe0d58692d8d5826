package cli

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/delayd/delayd/internal/api/apijson"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

func (u user) texts(queue string) map[string]string {
	var q delaydv1.Queue
	require.NoError(u, apijson.Unmarshal([]byte(u.run("queue get --json "+queue)), &q))
	_, texts := textsOf(&q)
	return texts
}

func firstMatch(pattern, text string) string {
	return append(regexp.MustCompile(pattern).FindStringSubmatch(text), "", "")[1]
}

// A real node's defaults and limits are the truth, to which this holds queue.proto, docs/api.md and the console's form.
func TestEverySettingIsDescribedAlike(t *testing.T) {
	u := newUser(t)
	u.run("queue put q --url " + unused)
	defaults := u.texts("q")
	delete(defaults, "http.url")
	read := func(name string) string {
		data, err := os.ReadFile(name)
		require.NoError(t, err)
		return string(data)
	}
	table := firstMatch(`(?s)\| Setting \| Default \| Range \|(.*?)\n\n`, read("../../docs/api.md"))
	form := read("../console/static/settings.js")

	var paths []string
	for _, s := range settings {
		paths = append(paths, s.path)
		path, want := regexp.QuoteMeta(s.path), defaults[s.path]
		assert.NotEmpty(t, s.help, "%s needs a comment in queue.proto", s.path)
		if !s.isSwitch() {
			assert.Contains(t, s.help, "`", "%s: its comment must name the flag's value, in backquotes", s.path)
		}
		assert.Equal(t, want, firstMatch(`Default (\S+)\.`, s.help), "%s: the default in queue.proto", s.path)

		field := firstMatch(`(\{ path: "`+path+`[".].*)`, form)
		if s.choosesTarget() && s.isSwitch() {
			field = firstMatch(`(const targets = .* `+path+`: )`, form)
		}
		assert.NotEmpty(t, field, "%s needs a line in the console's settings.js", s.path)
		assert.Equal(t, want, firstMatch(`blank: "(\d[^"]*)"`, field), "%s: the default in settings.js", s.path)

		cells := strings.Split(firstMatch("(?m)^\\|[^|]*`"+path+"`[^|]*\\|(.*)", table), "|")
		require.Greater(t, len(cells), 2, "%s needs a row in docs/api.md", s.path)
		assert.Equal(t, want, strings.TrimSpace(cells[0]), "%s: the default in docs/api.md", s.path)
		limits := u.rangeOf(s)
		assert.Equal(t, limits, strings.ReplaceAll(strings.TrimSpace(cells[1]), ",", ""), "%s: the range in docs/api.md", s.path)
		if s.path == "retry.max_backoff" { // it starts at min_backoff, which the form leaves to the node
			limits = strings.Replace(limits, "1s", "1ms", 1)
		}
		assert.Equal(t, limits, firstMatch(`range: "([^"]*)"`, field), "%s: the range in settings.js", s.path)
	}
	for _, named := range regexp.MustCompile("(?m)^\\| `([^`]+)`").FindAllStringSubmatch(table, -1) {
		assert.Contains(t, paths, named[1], "docs/api.md has a setting that queue.proto lacks")
	}
}

// rangeOf returns the limits with which the node refuses too much of a number or a duration.
func (u user) rangeOf(s setting) string {
	tooMuch := "2000000000"
	if s.Message() != nil && s.Message().Name() == "Duration" {
		tooMuch = "9000d"
	} else if s.Kind() != protoreflect.Int32Kind && s.Kind() != protoreflect.DoubleKind {
		return ""
	}
	_, _, err := u.try("queue put q --"+s.flag, tooMuch)
	require.Error(u, err, "%s has no limit, or no field of that name in queue.Settings", s.path)
	return firstMatch(`give a value from (\S+ to \S+)`, err.Error())
}

func TestEveryFlagIsStoredShownAndUnset(t *testing.T) {
	u := newUser(t)
	cases := map[string]struct{ given, shown string }{
		"url": {" " + unused, unused}, "header": {"X.Key: one", "****"}, "success-when": {`code="0"`, `code="0"`},
		"grpc-address": {"127.0.0.1:9 ", "127.0.0.1:9"}, "grpc-tls": {"true", "true"},
		"amqp-url": {"amqp://a:b@127.0.0.1:9/", "amqp://a:****@127.0.0.1:9/"}, "amqp-exchange": {" x", " x"}, "amqp-routing-key": {"k2 ", "k2 "},
		"signing-secret": {secret + "\n", "whsec_****"}, "timeout": {"90s", "1m30s"},
		"max-attempts": {"1000000", "1000000"}, "min-backoff": {"250ms", "250ms"}, "max-backoff": {"1d", "1d"},
		"max-concurrency": {"7", "7"}, "max-rate": {"0.5", "0.5"}, "retention": {"2d", "2d"}, "disable-hold": {"true", "true"},
		"pull": {"true", "true"}, "expire-after": {"1d", "1d"}, "exact": {"true", "true"}, "retry-schedule": {"15s, 3m,1h", "15s 3m 1h"},
		"fair": {"true", "true"}, "max-batch": {"1000", "1000"},
	}
	for _, s := range settings {
		c, found := cases[s.flag]
		require.True(t, found, "--%s needs a case here", s.flag)
		delete(cases, s.flag)
		put, path := "queue put "+s.flag, strings.Replace(s.path, "headers", "headers.X.Key", 1)
		start := map[string]string{"grpc": " --grpc-address 127.0.0.1:8", "amqp": " --amqp-url amqp://127.0.0.1:8 --amqp-exchange e --amqp-routing-key k"}[s.group]
		if start == "" {
			start = " --url " + unused + "old"
		}
		u.run(put + start)
		before := u.texts(s.flag)
		assert.Contains(t, u.run(put, "--"+s.flag+"="+c.given), "  "+path+": ")
		shown := u.texts(s.flag)[path]
		assert.Equal(t, c.shown, regexp.MustCompile(`(whsec_\*+).*`).ReplaceAllString(shown, "$1"), s.flag)
		if !s.choosesTarget() {
			u.run(put + " --unset " + strings.Replace(s.flag, "header", "header:x.key", 1))
			if s.group == "amqp" {
				delete(before, path)
			}
			assert.Equal(t, before, u.texts(s.flag), s.flag)
		}
	}
	assert.Empty(t, cases, "these flags are gone")
	u.fails("mix kinds", "queue put url --header A:b --grpc-address 127.0.0.1:9")
	u.fails("mix kinds", "queue put url --amqp-url amqp://127.0.0.1:9 --url "+unused)
	assert.Equal(t, "unchanged url\n", u.run("queue put url --unset grpc-tls,success-when"))
}

func TestSuccessWhenIsAFieldOrABody(t *testing.T) {
	u := newUser(t)
	u.run("queue put q --success-when code=0 --url " + unused)
	assert.Equal(t, "changed q\n  http.success_when: code=0 -> (none)\n  http.success_when.body: (none) -> a=b\n", u.run("queue put q --success-when", "body: a=b\r\n"))
	assert.Equal(t, "unchanged q\n", u.run("queue apply -f", u.file(u.run("queue list --json"))))
	const queue = "name: q\nhttp:\n  url: " + unused + "\n  success_when: "
	assert.Contains(t, u.run("queue apply -f", u.file(queue+"{body: 0}")), "body: a=b -> 0")
	for _, when := range []string{"{body: ' '}", "{body: ok, field: code}", "{body: ok, equals: 0}", "{body: ok, field: code, equals: 0}"} {
		u.fails("or only a body", "queue apply -f", u.file(queue+when))
	}
	u.fails("16 KiB", "queue put q --success-when body:"+strings.Repeat("x", 17<<10))
}

func TestMaxBatchNeedsATargetThatAnswersForEachTask(t *testing.T) {
	u := newUser(t)
	u.run("queue put q --max-batch 2 --grpc-address 127.0.0.1:9")
	u.run("queue put q --url " + unused)
	for _, size := range []string{"1", "-1", "1001"} {
		u.fails("max_batch: is "+size+"; give a value from 2 to 1000", "queue put q --max-batch="+size)
	}
	u.fails("max_batch: an AMQP target", "queue put q --amqp-url amqp://127.0.0.1:9 --amqp-exchange e")
	u.fails("max_batch: workers that pull", "queue put q --pull")
	u.fails("http.success_when cannot apply", "queue put q --success-when code=0")
	assert.Equal(t, "2", u.texts("q")["max_batch"])
}
