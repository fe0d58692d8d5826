package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv"
)

func (u user) pipe(in io.Reader, line string) (string, error) {
	var out screen
	root := newRoot()
	root.SetArgs(slices.Concat(strings.Fields(line), []string{"--server", u.server}))
	root.SetIn(in)
	root.SetOut(&out)
	root.SetErr(&out)
	err := root.ExecuteContext(u.Context())
	return out.String(), err
}

func TestImportReportsBadRowsAndSendsTheRest(t *testing.T) {
	u := newUser(t)
	u.run("queue put q --url " + unused)
	u.run("task schedule q taken --delay 1d --payload [0]")
	file := u.file("ID;Due_At;Payload;Customer\na;2031-01-02 08:00:00;[1];x\n1,23E+18;2031-01-02 08:00:00;;\n\ntaken;2031-01-02 08:00:00;[2];\nb;2031-01-02 08:00:00;;\n")

	out, _, err := u.try("task import q --dry-run --time-zone +08:00", file)
	assert.EqualError(t, err, "1 of 4 rows failed")
	assert.Equal(t, "this would send 3 tasks to q, 0 of them due at once\n", out)
	u.fails("no task", "task get q a")

	out, notes, err := u.try("task import q --time-zone Asia/Shanghai", file)
	assert.EqualError(t, err, "2 of 4 rows failed")
	assert.Equal(t, "2 scheduled, 0 replaced, 0 unchanged\n", out)
	assert.Regexp(t, `passed over: Customer\nline 3: id: .*spreadsheet.*\nline 5: .*another payload.*\n$`, notes)
	assert.Equal(t, "2031-01-02T00:00:00.000Z", u.json("task get q a")["due_at"])

	u.fails("no column holds a time", "task import q", u.file("id,deadline\na,1"))
	u.fails("nowhere", "task import nowhere --dry-run", file)
	u.fails("FILE is missing", "task import q")
	u.fails("Asia/Shanghai", "task import q - --time-zone CST")
}

func TestImportAndCancelTakeWhatTheMySQLClientPrints(t *testing.T) {
	u, dba := newUser(t), testenv.NewShell(t, testenv.MySQL(t))
	dba.SQL(`CREATE TABLE orders (id BIGINT, deadline DATETIME(3), note TEXT);
		INSERT INTO orders VALUES (1234567890123456789, '2031-01-02 08:00:00.5', 'a "b"\\\n\t订'), (2, '2031-01-02 08:00', NULL)`)
	const query = "SELECT id, deadline AS due_at, IF(note IS NULL, NULL, JSON_OBJECT('note', note)) AS payload FROM orders"
	for queue, options := range map[string]string{"tabs": "--batch", "box": "--table"} {
		u.run("queue put " + queue + " --url " + unused)
		printed := dba.Run("mysql --default-character-set=utf8mb4 "+options+" "+dba.Database, query)
		out, err := u.pipe(strings.NewReader(printed), "task import "+queue+" - --time-zone UTC")
		require.NoError(t, err, out)
		stored := u.json("task get " + queue + " 1234567890123456789")
		assert.Equal(t, []any{"2031-01-02T08:00:00.500Z", map[string]any{"note": "a \"b\"\\\n\t订"}}, []any{stored["due_at"], stored["payload"]})
		assert.NotContains(t, u.json("task get "+queue+" 2"), "payload")
		assert.Contains(t, u.run("task cancel "+queue+" --from", u.file(printed)), "2 PREVENTED")
	}
}

func TestCancelFromAFile(t *testing.T) {
	u := newUser(t)
	u.listen()
	u.run("task schedule demo a b --delay 1d")
	u.run("task schedule demo done --delay 0s")
	u.await("demo", "done", "SUCCEEDED")
	file := u.file("a\r\nunknown\r\n\r\n1.23E+18\r\ndone\r\n")

	out, _, _ := u.try("task cancel demo --dry-run --from", file)
	assert.Equal(t, "this would cancel 3 tasks in demo\n", out)
	assert.Equal(t, "SCHEDULED", u.json("task get demo a")["state"])

	out, notes, err := u.try("task cancel demo --from", file)
	assert.EqualError(t, err, "2 of 4 rows failed")
	assert.Regexp(t, `^done DELIVERED: .*\n1 PREVENTED, 0 MAYBE_DELIVERED, 1 DELIVERED, 0 NOT_SCHEDULED\n$`, out)
	assert.Regexp(t, `^line 4: .*spreadsheet.*\nline 2: .*no task "unknown"`, notes)
	assert.Equal(t, []any{"CANCELLED", "SCHEDULED"}, []any{u.json("task get demo a")["state"], u.json("task get demo b")["state"]})

	assert.Contains(t, u.run("task cancel demo --allow-missing --from", u.file("Id\nunknown")), "1 NOT_SCHEDULED")
	u.fails("either ids or --from", "task cancel demo b --from", file)
	u.fails("goes with --from", "task cancel demo b --dry-run")
}

func TestAnInterruptedImportCanBeRunAgain(t *testing.T) {
	u := newUser(t)
	u.run("queue put q --url " + unused)
	u.run("task schedule q 0 1 --delay 1d")
	file := "id,delay\n"
	for i := range task.MaxBatch + 10 {
		file += fmt.Sprint(i, ",2d\n")
	}
	const line = "task import q - --if-exists replace"

	cut := func(text string) io.Reader {
		return io.MultiReader(strings.NewReader(text[:len(text)-2]), iotest.ErrReader(io.ErrUnexpectedEOF))
	}
	out, err := u.pipe(cut(file), line)
	assert.ErrorContains(t, err, "cannot be read to its end")
	assert.Empty(t, out, "a pipe that breaks while it is checked schedules nothing")

	blankLines := strings.Repeat(strings.Repeat(" ", 1<<20)+"\n", pipeCheck>>20)
	out, err = u.pipe(cut(blankLines+file), line)
	assert.ErrorContains(t, err, "cannot be read to its end")
	assert.Equal(t, "998 scheduled, 2 replaced, 0 unchanged\n", out)
	replaced := u.json("task get q 0")
	u.run("task cancel q 1 2") // one that it replaced and one that it made

	out, err = u.pipe(strings.NewReader(file), line)
	require.NoError(t, err)
	assert.Regexp(t, "^2 tasks had these rows before.*\n10 scheduled, 0 replaced, 1000 unchanged\n", out)
	assert.Equal(t, replaced, u.json("task get q 0"))
	assert.Equal(t, []any{"CANCELLED", "CANCELLED"}, []any{u.json("task get q 1")["state"], u.json("task get q 2")["state"]})

	out, err = u.pipe(strings.NewReader(file), line+" --request-id again")
	require.NoError(t, err)
	assert.Equal(t, "0 scheduled, 1010 replaced, 0 unchanged\n", out)
}

func TestTheRowsForAnIDApplyInOrderAcrossBatches(t *testing.T) {
	u := newUser(t)
	u.run("queue put q --url " + unused)
	file := "id,delay,payload\n"
	for i := range task.MaxBatch {
		file += fmt.Sprint(i, ",1d,1\n")
	}
	assert.Equal(t, "1000 scheduled, 1 replaced, 0 unchanged\n", u.run("task import q --if-exists replace", u.file(file+"999,1d,2\n")))
	assert.EqualValues(t, 2, u.json("task get q 999")["payload"])
}

func TestIfExistsAndBy(t *testing.T) {
	u := newUser(t)
	u.run("queue put q --url " + unused)
	u.run("task schedule q a --due-at 2031-01-02T00:00:00Z")
	assert.Equal(t, "2031-01-02T00:15:00.000Z", u.json("task reschedule q a --by 15m")["due_at"])
	u.fails("exactly one of --delay, --due-at and --by", "task reschedule q a --by 15m --delay 1h")

	u.fails("SCHEDULED", "task schedule q a --delay 1d --if-exists fail")
	assert.Regexp(t, `^replaced a, .*: PREVENTED\n`, u.run("task schedule q a --delay 1d --if-exists Replace"))
	u.fails("keep, fail, replace", "task schedule q a --delay 1d --if-exists update")
}

func TestTwoTimesForOneIDAreABadRow(t *testing.T) {
	u := newUser(t)
	u.run("queue put q --url " + unused)
	const row = "1582917533873850000,25/1/2031 15:04"
	out, notes, err := u.try("task import q --date-order dmy --time-zone UTC", u.file("id,due_at\n"+row+":05\n"+row+":06\n"+row+":05\n"))
	assert.EqualError(t, err, "1 of 3 rows failed")
	assert.Equal(t, "1 scheduled, 0 replaced, 1 unchanged\n", out)
	assert.Regexp(t, "^line 3: id: .* is also on line 2, with another time", notes)
	assert.Equal(t, "2031-01-25T15:04:05.000Z", u.json("task get q 1582917533873850000")["due_at"])
}

func TestOnlyListsTakeEveryQueue(t *testing.T) {
	u := newUser(t)
	for _, line := range []string{"task export -", "task import - file", "task cancel - --from file"} {
		u.fails("only lists take -", line)
	}
}
