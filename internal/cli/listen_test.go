package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestListenTakesBatches(t *testing.T) {
	u := newUser(t)
	u.listen("--never")
	u.run("queue put demo --max-batch 10 --max-attempts 1 --signing-secret " + secret)
	u.run("task schedule demo a b --delay 0s --payload [1]")
	u.await("demo", "a", "DEAD")
	u.await("demo", "b", "DEAD")
	assert.Regexp(t, `attempt 1 +REFUSED`, u.run("task get demo a"))

	for status, flags := range map[string][]string{"401": {"--signing-secret", otherSecret}, "500": {"--status", "500"}} {
		u.listen(flags...)
		u.run("task replay demo a")
		u.await("demo", "a", "DEAD")
		assert.Contains(t, u.json("task get demo a")["last_error"], "HTTP "+status)
	}

	heard := u.listen("--signing-secret", secret, "--status", "204")
	u.run("task replay demo a")
	u.await("demo", "a", "SUCCEEDED")
	assert.Regexp(t, `demo a, attempt 4, .*, in a batch of 1\n +payload +\[1\]\n.*\n +signature +valid\n +answered +200: done`, heard.String())

	heard = u.listen("--snooze", "1d", "--json")
	u.run("task replay demo b")
	eventually(t, func() bool { return strings.Contains(u.run("task get demo b"), "SNOOZED") })
	assert.Contains(t, heard.String(), `"payload":[1],"batch":1,"signature":"unchecked","status":200}`)
}
