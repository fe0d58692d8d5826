package cli

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
)

// found returns the first two words of each line that a check prints, and fails unless its exit status agrees.
func (u user) found(line, file string) []string {
	u.Helper()
	out, _, err := u.try("task check q "+line, u.file(file))
	assert.Equal(u, out != "", err != nil, "%s: %v", out, err)
	return regexp.MustCompile(`(?m)^\S+ \S+`).FindAllString(out, -1)
}

func TestACheckNamesEachTimerThatDiffers(t *testing.T) {
	u := newUser(t)
	u.run("queue put q --url " + unused)
	u.run("task schedule q sound moved paid 007 timeless --due-at 2031-01-02T00:00:00Z")
	u.run("task cancel q paid")
	const file = "id,due_at,payload\nsound,2031-01-02 08:00:30,not JSON\nmoved,2031-01-02 07:55:00,\npaid,,\n7,,\ntimeless,,\n"

	assert.Equal(t, []string{"moved moved", "paid finished", "7 missing"}, u.found("--time-zone Asia/Shanghai", file))
	assert.Equal(t, []string{"paid finished", "7 missing", "007 extra"}, u.found("--time-zone Asia/Shanghai --tolerance 5m --extra", file))
	assert.Empty(t, u.found("--extra", "sound\nmoved\n007\ntimeless\nsound\n"))
	assert.Empty(t, u.found("--extra", u.run("task export q --include-history")), "an export agrees with its queue")
	assert.Empty(t, u.found("--extra --as-of 2020-01-01T00:00:00Z", "paid\n"))
	u.run("task schedule q soon --delay 1h")
	assert.Equal(t, []string{"soon moved"}, u.found("--tolerance 10m", "id,delay\nsoon,1h\nsoon,2h\n"))

	out, notes, err := u.try("task check q --extra", u.file(file))
	assert.EqualError(t, err, "2 of 5 rows failed")
	assert.Regexp(t, `line 2: .*--time-zone(?s:.*)3 checked: 1 missing, 1 finished, 0 moved\n`, notes)
	assert.NotContains(t, out, "extra", "an order whose row is bad must not pass for an extra one")
	_, notes, _ = u.try("task check q --time-zone UTC", u.file(file))
	assert.Contains(t, notes, "a move would not show: 3")
	out, _, _ = u.try("task check q --json", u.file("7\n"))
	assert.Contains(t, out, `{"findings":[{"id":"7","kind":"MISSING"`)
	u.fails("absent", "task check absent", u.file(file))
}

// readerFunc runs when its turn in a pipe comes, and gives no bytes.
type readerFunc func()

func (f readerFunc) Read([]byte) (int, error) {
	f()
	return 0, io.EOF
}

func TestACheckBeginsBeforeItsPipeIsRead(t *testing.T) {
	u := newUser(t)
	u.run("queue put q --url " + unused)
	u.run("task schedule q paid --delay 1h")
	business := readerFunc(func() {
		u.run("task schedule q tick --delay 1h") // which takes the check's first millisecond
		u.run("task cancel q tick paid")
		u.run("task schedule q placed --delay 1h")
	})
	root := newRoot()
	root.SetArgs([]string{"task", "check", "q", "-", "--extra", "--server", u.server})
	root.SetIn(io.MultiReader(business, strings.NewReader("paid\n")))
	root.SetErr(io.Discard)
	assert.NoError(t, root.ExecuteContext(t.Context()))
	assert.Equal(t, []string{"paid finished", "placed extra"}, u.found("--extra", "paid\n"))
}

func TestACheckOfMoreThanABatch(t *testing.T) {
	testenv.EachStore(t, func(t *testing.T, url string) {
		u := user{t, testenv.Delayd(t, "--store", url).URL}
		u.run("queue put q --url " + unused)
		rows := func(from, before int) string {
			var file strings.Builder
			for i := before - 1; i >= from; i-- {
				fmt.Fprintf(&file, "%d,2031-01-02T00:00:00Z\n", i)
			}
			return "id,due_at\n" + file.String()
		}
		require.Contains(t, u.run("task import q", u.file(rows(0, 2100))), "2100 scheduled")
		assert.Equal(t, []string{"2100 missing", "0 extra"}, u.found("--extra", rows(1, 2101)))
	})
}
