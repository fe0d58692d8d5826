package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/testenv"
)

func TestTasks(t *testing.T) {
	u := newUser(t)
	u.run("queue put q --url " + unused)
	const payload = `{"order":1234567890123456789}`
	assert.Contains(t, u.run("task schedule q a b c:cancel --delay 1d --payload "+payload), "scheduled c:cancel")
	assert.Contains(t, u.run("task schedule q a --delay 2d --payload "+payload), "exists and is unchanged")
	assert.Contains(t, u.run("task get q c:cancel --json"), `"payload":`+payload)
	assert.Equal(t, "2031-01-02T00:00:00Z", strings.Replace(u.json("task reschedule q a --due-at 2031-01-02T08:00:00+08:00")["due_at"].(string), ".000", "", 1))

	out, notes, err := u.try("task cancel q missing b")
	assert.EqualError(t, err, "1 of 2 tasks failed")
	assert.Contains(t, notes, `no task "missing"`)
	assert.Contains(t, out, "b PREVENTED")
	assert.Equal(t, "NOT_SCHEDULED", u.json("task cancel q missing --allow-missing")["outcome"])

	assert.Regexp(t, `^QUEUE.*\nq +a .*\nq +c:cancel .*\n$`, u.run("task list --state Scheduled --all --page-size 1"))
	_, notes, _ = u.try("task list q --page-size 3")
	assert.Regexp(t, `^QUEUE.*\nq +missing .*\n$`, u.run("task list q "+notes[strings.Index(notes, "--page-token"):]))

	u.fails("exactly one of --delay and --due-at", "task schedule q d")
	u.fails("no time zone", "task schedule q d --due-at 2031-01-02T08:00:00")
	u.fails("is not JSON", "task schedule q d --delay 1d --payload {order:1}")
	u.fails("over the limit of 256 KiB", "task schedule q d --delay 1d --payload-file", u.file(strings.Repeat("1", 256<<10+1)))
	u.fails("ID is missing", "task get q")
	u.fails("id:", "task get q ..")
	u.fails("stopped after 0 of 2", "task cancel nowhere a b")
}

func TestACommandThatIsRepeatedWithItsRequestIDChangesNothing(t *testing.T) {
	u := newUser(t)
	u.listen("--never")
	u.run("task schedule demo a b --delay 1d")
	u.run("task reschedule demo a b --delay 2d --request-id r1")
	later := u.json("task reschedule demo a --delay 3d")
	assert.Equal(t, later["due_at"], u.json("task reschedule demo a --delay 2d --request-id r1")["due_at"])

	u.run("task reschedule demo a --delay 0s")
	u.await("demo", "a", "DEAD")
	u.run("task replay demo a --request-id r2")
	u.await("demo", "a", "DEAD")
	assert.Equal(t, "a was replayed by this request before, and is DEAD\n", u.run("task replay demo a --request-id r2"))

	u.fails("request_id: is required", "task replay demo a --request-id", "")
	node := testenv.Delayd(t)
	node.Kill()
	_, _, err := user{t, node.URL}.try("task replay demo a")
	assert.Regexp(t, `add --request-id \w{26}$`, err)
}

func TestATaskFiresDiesAndIsReplayed(t *testing.T) {
	u := newUser(t)
	u.listen("--never")
	u.run("task schedule demo a b --delay 0s --payload [1]")
	u.await("demo", "a", "DEAD")
	u.await("demo", "b", "DEAD")
	assert.Regexp(t, `\n2 .* HTTP 422 Unprocessable Entity \| delayd listen refused`, u.run("task dead demo"))
	assert.Regexp(t, `attempt 1 +REFUSED`, u.run("task get demo a"))

	heard := u.listen("--signing-secret", secret)
	u.run("queue put demo --max-attempts 1 --signing-secret " + otherSecret)
	u.run("task replay demo a")
	u.await("demo", "a", "DEAD")
	assert.Regexp(t, `signature +invalid\n +answered +401`, heard.String())

	u.run("queue put demo --signing-secret " + secret)
	assert.Contains(t, u.run("bulk replay demo --yes --last-error", "HTTP 401 Unauthorized"), "changed 1 of 1 task")
	u.await("demo", "a", "SUCCEEDED")
	assert.Regexp(t, `demo a, attempt 3, .*\n +payload +\[1\]\n.*\n +signature +valid`, heard.String())

	heard = u.listen("--snooze", "1d", "--json")
	u.run("task replay demo b")
	eventually(t, func() bool {
		out, _, _ := u.try("task get demo b")
		return strings.Contains(out, "SNOOZED")
	})
	assert.Contains(t, heard.String(), `"payload":[1],"signature":"unchecked","status":425}`)
}

func TestUsersTextCannotDriveTheTerminal(t *testing.T) {
	u := newUser(t)
	heard := u.listen()
	u.run("task schedule demo text --delay 0s --content-type text/plain --payload", "\x1b[2J\r\x9b订单")
	u.run("task schedule demo json --delay 0s --payload", "[\r\"\u009b2J\u202e订单\"]")
	u.await("demo", "text", "SUCCEEDED")
	u.await("demo", "json", "SUCCEEDED")

	assert.Contains(t, heard.String(), `\x1b[2J\r\x9b订单`)
	assert.Contains(t, u.run("task get demo text"), `\x1b[2J\r\x9b订单`)
	for _, shown := range []string{heard.String(), u.run("task get demo json"), u.run("task get demo json --json")} {
		assert.Contains(t, shown, `["\u009b2J\u202e订单"]`)
	}
	u.fails(`\x1b[2J`, "queue apply -f", "\x1b[2J")
}
