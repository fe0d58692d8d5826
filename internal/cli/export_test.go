package cli

import (
	"encoding/base64"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv"
)

func TestAnExportComesBackByteForByte(t *testing.T) {
	testenv.EachStore(t, func(t *testing.T, url string) {
		u := user{t, testenv.Delayd(t, "--store", url).URL}
		u.run("queue put q --url " + unused)
		// The large ones fill more than a page, and more than a request.
		payloads := slices.Concat([]string{"", "null", "-1", `{"n": 1234567890123456789}`, "{\"订\":1}\n", " 1", "\x00\xff"},
			slices.Repeat([]string{strings.Repeat("\xfe", task.MaxPayload)}, 17))
		original := "id,due_at,payload_base64\n"
		for i, payload := range payloads {
			original += fmt.Sprintf("%03d,2031-01-02T03:04:05.678Z,%s\n", i, base64.StdEncoding.EncodeToString([]byte(payload)))
		}
		u.run("task import q", u.file(original))

		page := func() string { return u.run("task export q --id-prefix 00") }
		assert.Regexp(t, `^id,state,due_at,.*\n'000,SCHEDULED,2031-01-02T03:04:05.678Z,.*\n.*\n'002,.*,'-1,\n`, page())
		for queue, options := range map[string]string{"csv": "--bom", "jsonl": "--format jsonl"} {
			u.run("queue put " + queue + " --url " + unused)
			assert.Equal(t, "24 scheduled, 0 replaced, 0 unchanged\n", u.run("task import "+queue, u.file(u.run("task export q "+options))))
			// The server refuses a row whose id has other bytes.
			assert.Equal(t, "0 scheduled, 0 replaced, 24 unchanged\n", u.run("task import "+queue, u.file(original)))
		}
	})
}

func TestCancelledTasksComeBackThroughAFile(t *testing.T) {
	u := newUser(t)
	u.run("queue put q --url " + unused)
	u.run("task schedule q order-1 order-2 test-1 --due-at 2031-01-02T00:00:00Z --payload [1]")
	u.run("task schedule q order-3 --due-at 2032-01-02T00:00:00Z")
	for range 2 { // the same mistake twice gives rows that differ only in their keys
		u.run("bulk cancel q --all --yes")
		exported := u.run("task export q --state cancelled --id-contains ORDER --due-before 2031-06-01T00:00:00Z")
		require.Equal(t, 3, strings.Count(exported, "\n"))
		u.fails("--include-finished", "task import q --if-exists replace", u.file(exported))
		assert.Equal(t, "0 scheduled, 2 replaced, 0 unchanged\n", u.run("task import q --if-exists replace --include-finished", u.file(exported)))
	}
	back := u.json("task get q order-2")
	assert.Equal(t, []any{"SCHEDULED", "2031-01-02T00:00:00.000Z", []any{1.0}}, []any{back["state"], back["due_at"], back["payload"]})
	assert.Contains(t, u.run("task cancel q --from", u.file(u.run("task export q --state scheduled --json"))), "2 PREVENTED")
}

func TestADaysFinishedTasksAreExportedWithTheirHistories(t *testing.T) {
	u := newUser(t)
	u.run("queue put q --url " + unused)
	u.run(`task schedule q waiting paid forgotten --delay 1h --payload "555-0100"`)
	u.run("task cancel q paid")
	assert.Equal(t, "erased forgotten; as a cancel: PREVENTED\n", u.run("task erase q forgotten"))
	u.fails("has no task", "task erase q absent")

	const since = "task export q --include-history --finished-from 2020-01-01T00:00:00Z"
	table, err := csv.NewReader(strings.NewReader(u.run(since))).ReadAll()
	require.NoError(t, err)
	require.Len(t, table, 3)
	assert.Equal(t, "history", table[0][12])
	assert.Regexp(t, `^paid,CANCELLED,.*555-0100.*,\[\{"type":"CANCEL"[^{]*\]$`, strings.Join(table[1], ","))
	assert.Regexp(t, `^forgotten,CANCELLED,.*json,,,\[\{"type":"CANCEL".*\{"type":"ERASE"`, strings.Join(table[2], ","))

	var paid struct{ History []struct{ Type string } }
	require.NoError(t, json.Unmarshal([]byte(u.run(since+" --id-prefix paid --format jsonl")), &paid))
	assert.Equal(t, []struct{ Type string }{{"CANCEL"}}, paid.History)
	assert.Empty(t, u.run(since+" --finished-before 2020-01-02T00:00:00Z --format jsonl"))
}
