package taskfile

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/delayd/delayd/internal/task"
)

// Row is one task in a file.
type Row struct {
	Line, LastLine int // LastLine is later where a quoted value runs on

	cells              [columnCount]cell
	isJSON, idIsNumber bool
	err                error
}

// Options settle what a file leaves open.
type Options struct {
	Zone *time.Location // of a time that names none
	// Backslashes between tabs are Escapes or Text. Otherwise a payload that could be either is refused.
	Backslashes string
	// DateOrder is DayFirst or MonthFirst. Otherwise a date such as 1/2/2030 is refused.
	DateOrder string
}

// The values of Options.Backslashes.
const (
	Escapes = "escape"
	Text    = "text"
)

// The values of Options.DateOrder.
const (
	DayFirst   = "dmy"
	MonthFirst = "mdy"
)

func (r *Row) text(c column) string { return strings.TrimSpace(r.cells[c].text) }

// Key is the key of the task that the row was exported from, if it was.
func (r *Row) Key() string { return strings.TrimPrefix(r.text(colKey), guardMark) }

// IsFinished reports whether the row says that its task has ended.
func (r *Row) IsFinished() bool {
	state := strings.ToUpper(r.text(colState))
	return state == task.Succeeded.String() || state == task.Cancelled.String() || state == task.Dead.String()
}

// mangledNumber is what a spreadsheet or a data frame makes of digits: 1.23E+18, 1E+18, 1001.0.
var mangledNumber = regexp.MustCompile(`^(\d[.,]\d+[eE][+-]?\d+|\d[eE]\+\d+|\d+[.,]0+)$`)

var totalLabel = regexp.MustCompile(`(?i)^(total|subtotal|sum):?$`)

// ID returns the id of the row's task, if the row is sound and for this queue.
func (r *Row) ID(queue string) (string, error) {
	id, isText := cutTextMark(r.text(colID))
	switch named := r.text(colQueue); {
	case r.err != nil:
		return "", r.err
	case named != "" && named != queue:
		return "", task.Invalid("queue", "the row is for %s; take it out, or drop the column to use %s", task.Quote(named), task.Quote(queue))
	case !isText && (!r.isJSON || r.idIsNumber) && mangledNumber.MatchString(id):
		return "", task.Invalid("id", "%s is a number as a spreadsheet rewrites it, and may have lost digits; "+
			"load the column as text and save it again, or put ' before an id that really is this", task.Quote(id))
	case !isText && !r.isJSON && totalLabel.MatchString(id):
		return "", task.Invalid("id", "%s looks like a row of totals; take it out, or put ' before an id that really is this", task.Quote(id))
	}
	return id, task.CheckID("id", id)
}

// Spec returns the task that the row asks for, within the API's limits.
func (r *Row) Spec(queue string, o Options) (spec task.Spec, err error) {
	spec.ContentType = unguard(r.text(colContentType))
	var idErr, whenErr, payloadErr error
	spec.ID, idErr = r.ID(queue)
	spec.When, whenErr = r.when(o)
	spec.Payload, payloadErr = r.payload(o.Backslashes)
	return spec, cmp.Or(idErr, whenErr, payloadErr, spec.Check(task.MillisOf(time.Now())))
}

func (r *Row) payload(backslashes string) ([]byte, error) {
	text, encoded := r.cells[colPayload].text, r.text(colPayloadBase64)
	switch isJSON := isJSONType(r.text(colContentType)); {
	case encoded != "" && r.text(colPayload) != "":
		return nil, task.Invalid("payload", "cannot go with payload_base64; keep one")
	case encoded != "":
		payload, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(encoded, guardMark))
		if err != nil {
			return nil, task.Invalid("payload_base64", "is not base64 (%v)", err)
		}
		return payload, nil
	case !utf8.ValidString(text):
		return nil, task.Invalid("payload", "is not UTF-8; save the file as CSV UTF-8, or give bytes as payload_base64")
	case r.isJSON && !isJSON && strings.HasPrefix(text, `"`):
		return []byte(jsonString(text)), nil
	case r.isJSON:
		return []byte(text), nil
	default:
		return r.tablePayload(isJSON, backslashes)
	}
}

func (r *Row) tablePayload(isJSON bool, backslashes string) ([]byte, error) {
	text, err := r.cells[colPayload].unescaped(backslashes)
	if err != nil || !isJSON {
		return []byte(unguard(text)), err
	}
	payload := []byte(unguard(strings.TrimSpace(text)))
	switch {
	case len(payload) == 0, string(payload) == "NULL": // in quotes, from a program that quotes everything
		return nil, nil
	case json.Valid(payload):
		return payload, nil
	}
	mend := "mend it, or name its type in a content_type column"
	if text != r.cells[colPayload].text {
		mend = "if its backslashes are not the mysql client's escapes, add --backslashes text"
	}
	return nil, task.Invalid("payload", "%s is not JSON; %s", task.Quote(text), mend)
}

var (
	mysqlEscaped = regexp.MustCompile(`^(?:[^\\]|\\[\\nt0])*$`)
	mysqlEscapes = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\t`, "\t", `\0`, "\x00")
)

// unescaped undoes the mysql client's escapes, in a value that has them.
func (c cell) unescaped(backslashes string) (string, error) {
	switch {
	case !c.bareTab, backslashes == Text, !strings.Contains(c.text, `\`), !mysqlEscaped.MatchString(c.text):
		return c.text, nil
	case backslashes == Escapes, strings.Contains(c.text, `"`): // a spreadsheet puts a value with a quote in quotes
		return mysqlEscapes.Replace(c.text), nil
	}
	return "", task.Invalid("payload", "the backslashes in %s could be escapes or text; add --backslashes escape for the mysql client's output, or --backslashes text",
		task.Quote(c.text))
}

func isJSONType(contentType string) bool {
	kind, _, _ := strings.Cut(strings.ToLower(contentType), ";")
	kind = strings.TrimSpace(kind)
	return kind == "" || strings.HasSuffix(kind, "/json") || strings.HasSuffix(kind, "+json")
}
