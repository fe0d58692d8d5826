package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPutKeepsWhatIsNotNamed(t *testing.T) {
	u := newUser(t)
	u.fails("give --url", "queue put q --max-rate 5")
	u.run("queue put q --header X-Key:one --success-when code=0 --retention 2d --max-attempts 3 --signing-secret " + secret + " --url " + unused)
	want := u.json("queue get q")

	assert.Equal(t, "changed q\n  max_rate: (none) -> 5\n", u.run("queue put q --max-rate 5"))
	got := u.json("queue get q")
	want["max_rate"], want["updated_at"], want["etag"] = 5.0, got["updated_at"], got["etag"]
	assert.Equal(t, want, got)
	assert.Equal(t, "unchanged q\n", u.run("queue put q --header X-Key:one --signing-secret "+secret), "the real values were kept")
	assert.Contains(t, u.run("queue put q --header X-Key:two"), "a header's value")
	assert.NotContains(t, u.run("queue get q"), secret)

	assert.Equal(t, "changed q\n  http.headers.X-Key: **** -> (none)\n  retention: 2d -> 7d\n", u.run("queue put q --unset header:x-key,retention"))
	u.fails("signing_secrets[0]", "queue put q --signing-secret", "")
	u.fails("has no value", "queue put q --header X-Key:")
	u.fails("give 1 or more", "queue put q --max-attempts 0")
	u.fails("--unset max-rate", "queue put q --max-rate 0")
	u.fails("names no unit", "queue put q --timeout 30")
	u.fails("mix kinds", "queue put q --grpc-tls")
	u.fails(`"url" is unknown`, "queue put q --unset url")
	assert.Contains(t, u.run("queue put q --grpc-address 127.0.0.1:9"), "http.url: "+unused+" -> (none)")
	assert.Equal(t, want["signing_secrets"], u.json("queue get q")["signing_secrets"])

	u.run("queue pause q")
	assert.Regexp(t, `q +true +grpc 127.0.0.1:9`, u.run("queue list"))
	assert.Equal(t, false, u.json("queue resume q")["paused"])
	u.run("task schedule q a --delay 1d")
	assert.Regexp(t, `scheduled +1\n`, u.run("queue stats q"))
	u.fails("--force", "queue delete q")
	u.run("queue delete q --force")
	assert.Empty(t, u.json("queue list")["queues"])
}

func TestPutAsksForASecretAgainWhenTheServerChanges(t *testing.T) {
	u := newUser(t)
	u.run("queue put q --header X-Key:one --header X-Other:two --url " + unused)
	u.run("queue put q --url " + unused + "path")
	const move = "queue put q --url http://localhost:9/"
	u.fails(`give "X-Key" and "X-Other" again, or remove it (with --header "Name: value", or --unset header:Name)`, move)
	assert.Contains(t, u.run(move+" --header X-Key:one --unset header:X-Other"), "-> http://localhost:9/")
}

func TestApply(t *testing.T) {
	u := newUser(t)
	t.Setenv("SECRET", secret)
	t.Setenv("KEY", "one: #two")
	const a, b = "queues:\n- name: a\n  http: {url: '" + unused + "', headers: {X-Key: '${KEY}'}}\n", "- name: b\n  http: {url: '" + unused + "'}\n"
	apply := func(content string) string { return u.run("queue apply -f", u.file(content)) }
	whole := a + "  signing_secrets: ['${SECRET}']\n  timeout: 3s\n" + b

	assert.Regexp(t, "^created a.*\ncreated b.*\n$", apply(whole))
	assert.Equal(t, "unchanged a\nunchanged b\n", apply(whole))
	assert.Equal(t, "unchanged a\nunchanged b\n", apply(u.run("queue list --json")), "masked values are kept")
	assert.Equal(t, "changed a\n  timeout: 3s -> 10s\n", apply(a), "secrets that are left out are kept")
	assert.Regexp(t, `signing_secrets: whsec_\S+ -> \(none\)`, apply(a+"  signing_secrets: []\n"))

	u.fails(`did you mean "timeout"`, "queue apply -f", u.file(a+"  max_rate: 1\n"+b+"  timout: 1s\n"))
	assert.Zero(t, u.json("queue get a")["max_rate"], "a file with a mistake changes nothing")

	out, notes, err := u.try("queue apply -f", u.file(a+"  timeout: 9d\n"+b+"  max_rate: 2\n"))
	assert.EqualError(t, err, "1 of 2 queues failed")
	assert.Contains(t, notes, "line 2: queue a: timeout")
	assert.Contains(t, out, "changed b")
}

func TestQueueFileKeepsValuesAsWritten(t *testing.T) {
	const file = `x-base: &base {max_rate: 2.5, disable_hold: true}
queues:
  - <<: *base
    name: 007
    http:
      headers: {X-Version: 1.10, X-Day: 2030-01-02, X-Text: "$${HOME} $5", 404: no}
      success_when: {field: code, equals: 0}
---
name: second
http: {success_when: {field: code, equals: "0"}}
---
`
	for _, text := range []string{file, "\uFEFF" + strings.ReplaceAll(file, "\n", "\r\n")} {
		entries, err := parseQueueFile(strings.NewReader(text))
		require.NoError(t, err)
		require.Len(t, entries, 2)
		q := entries[0].queue
		assert.Equal(t, []any{"007", 2.5, true}, []any{q.Name, q.MaxRate, q.DisableHold})
		assert.Equal(t, map[string]string{"X-Version": "1.10", "X-Day": "2030-01-02", "X-Text": "${HOME} $5", "404": "no"}, q.Http.Headers)
		assert.Equal(t, 0.0, q.Http.SuccessWhen.Equals.AsInterface())
		assert.Equal(t, "0", entries[1].queue.Http.SuccessWhen.Equals.AsInterface())
	}
}

func TestAVariableInEqualsIsTypedUnlessQuoted(t *testing.T) {
	t.Setenv("CODE", "0")
	for written, want := range map[string]any{`${CODE}`: 0.0, `"${CODE}"`: "0", `v${CODE}`: "v0"} {
		entries, err := parseQueueFile(strings.NewReader("name: a\nhttp:\n  success_when:\n    equals: " + written))
		require.NoError(t, err)
		assert.Equal(t, want, entries[0].queue.Http.SuccessWhen.Equals.AsInterface())
	}
}

func TestQueueFileRefusals(t *testing.T) {
	t.Setenv("EMPTY", "")
	for text, message := range map[string]string{
		"# nothing\n":                           "has no queues",
		"name: a\ndry_run: true":                "use --dry-run",
		"queus: []":                             `"queus" is not a field`,
		"queues: {a: {}}":                       "must be a list",
		"queues: [a]":                           "must have fields",
		"- name: a\n- name: a":                  "again at line 2",
		"- name: a\n  name: b":                  "already defined",
		"- timeout: 1s":                         "name:",
		"name: a\ntimeout: 30":                  "names no unit",
		"name: a\nretry: {attempts: 3}":         "retry.attempts: is not a field",
		"name: a\nsigning_secrets:\n- ${EMPTY}": `line 3: the environment variable "EMPTY"`,
		"name: ${EMPTY":                         "no closing }",
		"queues:\n\t- name: a":                  "indent with spaces",
	} {
		_, err := parseQueueFile(strings.NewReader(text))
		assert.ErrorContains(t, err, message, text)
	}
}
