package taskfile

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// read gives each row as "id time payload", or as its line and error.
func read(t *testing.T, in io.Reader, o Options) (rows []string) {
	r, err := NewReader(in)
	require.NoError(t, err)
	for {
		row, err := r.Next()
		if errors.Is(err, io.EOF) {
			return rows
		}
		require.NoError(t, err)
		spec, err := row.Spec("q", o)
		if err != nil {
			rows = append(rows, fmt.Sprintf("line %d: %v", row.Line, err))
		} else {
			rows = append(rows, fmt.Sprintf("%s %s %s", spec.ID, spec.When.From(0), spec.Payload))
		}
	}
}

func zone(t *testing.T, name string) Options {
	zone, err := ParseZone(name)
	require.NoError(t, err)
	return Options{Zone: zone}
}

func TestTheSameTasksHoweverTheyWereSaved(t *testing.T) {
	const clean = "id,due_at,payload\n007,2030-01-02T07:04:00Z,\"{\"\"a\"\":\"\"订,;\\n\"\"}\"\nb,2030-01-02T07:04:00Z,\n"
	const quoted = `"{""a"":""订,;\n""}"`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, file := range map[string]string{
		"clean":       clean,
		"BOM, CRLF":   "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":          strings.ReplaceAll(clean, "\n", "\r"),
		"typed":       "id, due_at, due_at_ms, payload\n007, 2-Jan-2030 15:04, , " + quoted + "\nb, , 1893567840000.0, \"NULL\"\n",
		"UTF-16":      utf16,
		"joined":      strings.Replace(clean, "\nb,", "\nid,due_at,payload\nb,", 1),
		"spreadsheet": "sep=;\nUnpaid orders;;\n;;\nTask ID;Note;Due At;PAYLOAD;\n'007;\"two\nlines\";2030/1/2 15:04;" + quoted + ";\n;;;;\n\n b ;;02.01.2030 15:04:00\n",
		"Excel tabs":  "id\tdue_at\tpayload\n=\"007\"\t2030-01-02 3:04 pm\t" + quoted + "\nb\t2030-01-02 15:04\t",
		"mysql":       "id\tnote\tdue_at\tpayload\n007\t\"odd\r\t2030-01-02 15:04:00.000\t{\"a\":\"订,;\\\\n\"}\nb\tNULL\t2030-01-02 15:04:00\tNULL\n",
		"mysql box": "+--+--+\n| id  | due_at_ms | payload |\n+--+--+\n| 007 | 1893567840000 | {\"a\":\"订,;\\n\"} |\n| b | 1893567840000 | NULL |\n" +
			"+--+--+\n2 rows in set (0.00 sec)\n",
		"JSON lines": `{"id":"007","dueAt":"2030-01-02T15:04:00+08:00","payload":{"a":"订,;\n"}}` + "\n\n" + `{"id":"b","due_at_ms":1893567840000,"payload":null}`,
	} {
		assert.Equal(t, []string{`007 2030-01-02T07:04:00.000Z {"a":"订,;\n"}`, "b 2030-01-02T07:04:00.000Z "},
			read(t, iotest.OneByteReader(strings.NewReader(file)), zone(t, "Asia/Shanghai")), name)
	}
}

func TestABadRowNamesItsLineAndBlocksNoOther(t *testing.T) {
	for row, want := range map[string]string{
		"1.23E+18,2030-01-02 15:04,":          "as a spreadsheet rewrites it",
		"1.23E18,2030-01-02 15:04,":           "as a spreadsheet rewrites it",
		"1001.0,2030-01-02 15:04,":            "as a spreadsheet rewrites it",
		"Total,2030-01-02 15:04,":             "a row of totals",
		"NULL,2030-01-02 15:04,":              "id: is required",
		"a,,":                                 "exactly one of",
		"a,01/02/2030 15:04,":                 "day or the month first",
		"a,2030-01-02,":                       "with a time of day",
		"a,0001-01-01 00:00:00,":              "before 2000",
		"a,2030-03-10 02:30,":                 "comes 0 times in America/New_York",
		"a,2030-11-03 01:30,":                 "comes 2 times in America/New_York",
		`a,2030-01-02 15:04,"{`:               "a quote is left open",
		"a,2030-01-02 15:04,[1,2]":            "has 4 values and the header 3",
		"a,2030-01-02 15:04,{order:1}":        "is not JSON",
		"a,2030-01-02 15:04,\"\"\"\xe9\"\"\"": "is not UTF-8",
		"a,2030-01-02 15:04," + strings.Repeat("1", task.MaxPayload+1): "256 KiB",
		strings.Repeat("a", 3*maxRow):                                  "over 2 MiB",
	} {
		rows := read(t, strings.NewReader("id,due_at,payload\n\n"+row+"\nb,2030-07-01 08:00,\nc,2030-01-01 07:00,\"[1]\"\n"), zone(t, "America/New_York"))
		require.Len(t, rows, 3, want)
		assert.Regexp(t, "^line 3: .*"+want, rows[0])
		assert.Equal(t, []string{"b 2030-07-01T12:00:00.000Z ", "c 2030-01-01T12:00:00.000Z [1]"}, rows[1:], want)
	}
	for file, want := range map[string]string{
		"id,due_at\na,2030-01-02 15:04:05":                      "--time-zone",
		"id,delay,payload\na,30m":                               "stops after 2 of this row's 3 values",
		"id,delay,queue\na,30m,other":                           `is for "other"`,
		"id\tdelay\tcontent_type\tpayload\na\t1s\ta/b\tC:\\new": "--backslashes",
		`{"id":1.23E18,"delay":"1s"}`:                           "as a spreadsheet rewrites it",
		`{"id":"a","delay":"1s","paylaod":1}`:                   "did you mean payload",
		`{"id":"a",`:                                            "not one JSON object",
	} {
		assert.Contains(t, read(t, strings.NewReader(file), Options{})[0], want)
	}
	assert.Equal(t, []string{"a 1970-01-01T00:00:01.000Z hello"}, read(t, strings.NewReader("id, delay, content_type, payload\na, 1s, a/b, hello"), Options{}))
	for backslashes, want := range map[string]string{Text: `C:\new`, Escapes: "C:\new"} {
		assert.Contains(t, read(t, strings.NewReader("id\tdelay\tcontent_type\tpayload\na\t1s\ta/b\tC:\\new"), Options{Backslashes: backslashes})[0], want)
	}
}

func TestAFileThatCannotBeReadSaysWhy(t *testing.T) {
	for file, want := range map[string]string{
		"order,due_at\n1,2": "no header names the column id",
		"id,task_id,delay":  "both name the column id",
		"id,delay,paylod":   "did you mean payload",
		"[\n  {\n":          "JSON array",
		"PK\x03\x04\x14":    "save it as CSV UTF-8",
	} {
		_, err := NewReader(strings.NewReader(file))
		assert.ErrorContains(t, err, want)
	}
}

func TestWhatIsWrittenIsReadBackAndStaysText(t *testing.T) {
	ids := []string{"007", "1234567890123456789", "1.23E18", "1e5", "2030-01-02", "12:30", "MAR1", "true", "NULL", "id", "order-1", "total"}
	pieces := []string{"=1+1", "+", "-", "@", "'", `"`, ",", "\t", "\r", "\n", " ", `\n`, `\N`, "NULL", "null", "1", "[1]", "\xff", "\xf8", "订", "\u009b", `{"a": "<"}`}
	random, due := rand.New(rand.NewPCG(1, 2)), time.UnixMilli(1893567840123)
	var tasks []*delaydv1.Task
	var want []string
	for i := range 3000 {
		var payload string
		for range random.IntN(4) {
			payload += pieces[random.IntN(len(pieces))]
		}
		id, kind := ids[i%len(ids)], []string{task.DefaultContentType, "text/plain"}[i%2]
		tasks = append(tasks, &delaydv1.Task{Id: id, DueAt: timestamppb.New(due), Payload: []byte(payload), ContentType: kind, LastError: strings.ToValidUTF8(payload, "")})
		want = append(want, id+" 2030-01-02T07:04:00.123Z "+payload)
	}
	var table, objects bytes.Buffer
	require.NoError(t, errors.Join(Table{}.WriteHeader(&table), Table{}.Write(&table, tasks), WriteJSONLines(&objects, tasks)))
	assert.NotRegexp(t, "[\r\t\u009b]", table.String()+objects.String())

	records, err := csv.NewReader(bytes.NewReader(table.Bytes())).ReadAll()
	require.NoError(t, err)
	for i, id := range ids[:9] {
		assert.Equal(t, "'"+id, records[i+1][0])
	}
	for _, record := range records {
		for _, value := range record {
			require.False(t, strings.IndexAny(strings.TrimSpace(value), "=+-@") == 0, value)
		}
	}
	assert.Equal(t, want, read(t, &table, Options{}))
	assert.Equal(t, want, read(t, &objects, Options{}))
}

func TestAJSONStringFromTheMySQLClientKeepsItsQuotes(t *testing.T) {
	const row = "\na\t2030-01-02T07:04:00Z\t\"1001\"\n"
	assert.Equal(t, []string{`a 2030-01-02T07:04:00.000Z "1001"`}, read(t, strings.NewReader("id\tdue_at\tpayload"+row), Options{}))
	assert.Equal(t, []string{`a 2030-01-02T07:04:00.000Z 1001`}, read(t, strings.NewReader("\"id\"\t\"due_at\"\t\"payload\""+row), Options{}))
}

func TestATaskThatWaitsForItsNextAttemptIsReadBackWaiting(t *testing.T) {
	now := task.MillisOf(time.Now())
	past, soon, later := now.Add(-time.Hour), now.Add(time.Hour), now.Add(task.Day)
	exportOf := func(id string, state delaydv1.Task_State, due, next task.Millis) *delaydv1.Task {
		return &delaydv1.Task{Id: id, State: state, DueAt: timestamppb.New(due.Time()), NextAttemptAt: timestamppb.New(next.Time())}
	}
	tasks := []*delaydv1.Task{
		exportOf("snoozed", delaydv1.Task_RETRYING, past, later),
		exportOf("edited-to-later", delaydv1.Task_RETRYING, later, soon),
		exportOf("edited-to-sooner", delaydv1.Task_SCHEDULED, soon, later),
		exportOf("postponed", delaydv1.Task_SCHEDULED, past, soon),
	}
	want := []string{fmt.Sprint("snoozed ", later, " "), fmt.Sprint("edited-to-later ", later, " "), fmt.Sprint("edited-to-sooner ", soon, " "), fmt.Sprint("postponed ", soon, " ")}
	var table, objects bytes.Buffer
	require.NoError(t, errors.Join(Table{}.WriteHeader(&table), Table{}.Write(&table, tasks), WriteJSONLines(&objects, tasks)))
	assert.Equal(t, want, read(t, &table, Options{}))
	assert.Equal(t, want, read(t, &objects, Options{}))

	rows := read(t, strings.NewReader("id,due_at,Next Attempt At\na,2030/1/2 15:04,2030/1/3 15:04\nb,2030/1/2 15:04,tomorrow\n"), zone(t, "UTC"))
	assert.Equal(t, "a 2030-01-03T15:04:00.000Z ", rows[0])
	assert.Contains(t, rows[1], "line 3: next_attempt_at: ")
}

func TestStrayQuotesFromTheMySQLClientJoinNothing(t *testing.T) {
	const at = " 1970-01-01T00:00:01.000Z "
	for _, file := range []string{
		"id\tdelay\tnote\na\t1s\t\"urgent\nb\t1s\tx\nc\t1s\tmonitor 27\"\n",
		"id\tnote\tdelay\na\t\"urgent\t1s\nb\tx\t1s\nc\tmonitor 27\"\t1s\n",
		"id\tnote\titem\tdelay\na\t\"urgent\t27\"\t1s\nb\t\t\t1s\nc\t\t\t1s\n",
		"id\tdelay\tnote\na\t1s\t\"a spreadsheet's\ntwo lines\"\nb\t1s\tx\nc\t1s\t\n",
	} {
		assert.Equal(t, []string{"a" + at, "b" + at, "c" + at}, read(t, strings.NewReader(file), Options{}), file)
	}
}

func TestALineBreakInQuotesKeepsItsBytes(t *testing.T) {
	for _, end := range []string{"\n", "\r\n"} {
		file := "id,delay,content_type,payload" + end + "a,1s,text/plain,\"1\r\n2\n3\r4\r\n\"" + end
		assert.Equal(t, []string{"a 1970-01-01T00:00:01.000Z 1\r\n2\n3\r4\r\n"}, read(t, strings.NewReader(file), Options{}))
	}
}

func TestDatesInChineseAndWithTheYearLast(t *testing.T) {
	for _, c := range []struct{ text, order, want string }{
		{"2030年1月2日 15:04", "", "2030-01-02T15:04:00"},
		{"2030年01月02日15时04分05秒", "", "2030-01-02T15:04:05"},
		{"25/1/2030 15:04:05", "", "--date-order dmy"},
		{"25/1/2030 15:04:05", DayFirst, "2030-01-25T15:04:05"},
		{"25/1/2030 15:04:05", MonthFirst, "not a date in the order mdy"},
		{"1/2/2030 3:04 PM", MonthFirst, "2030-01-02T15:04:00"},
		{"1/2/30 15:04", DayFirst, "four-digit year"},
	} {
		assert.Contains(t, read(t, strings.NewReader("id,due_at\na,"+c.text), Options{Zone: time.UTC, DateOrder: c.order})[0], c.want)
	}
}

func TestMillisecondsWithAnExponentNeedEveryDigit(t *testing.T) {
	for _, text := range []string{"1.927119845000E+12", "1,92711984500000E+12", "1.927119845000000000e+12", "1927119845000.0"} {
		when, err := parseWhen(colDueAtMS, text, Options{})
		require.NoError(t, err, text)
		assert.EqualValues(t, 1927119845000, when.At, text)
	}
	for _, text := range []string{"1.92712E+12", "2E+12", "1.9271198450005E+12"} {
		_, err := parseWhen(colDueAtMS, text, Options{})
		assert.ErrorContains(t, err, "plain digits", text)
	}
}
