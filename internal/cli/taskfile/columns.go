package taskfile

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"

	"github.com/delayd/delayd/internal/task"
)

type column int

// The columns that are read.
const (
	colOther column = iota
	colID
	colQueue
	colState
	colKey
	colDueAt
	colDueAtMS
	colDelay
	colDelayMS
	colNextAttemptAt
	colContentType
	colPayload
	colPayloadBase64
	columnCount
)

var columnNames = [columnCount]string{
	"", "id", "queue", "state", "key", "due_at", "due_at_ms", "delay", "delay_ms", "next_attempt_at", "content_type", "payload", "payload_base64",
}

var timeColumns = []column{colDueAt, colDueAtMS, colDelay, colDelayMS}

func (c column) String() string { return columnNames[c] }

// columnsByName is keyed by the folded name.
var columnsByName = func() map[string]column {
	byName := map[string]column{"taskid": colID}
	for c, name := range columnNames {
		byName[fold(name)] = column(c)
	}
	return byName
}()

// fold makes one name of "due_at", "Due At" and "dueAt".
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

func columnOf(name string) column { return columnsByName[fold(name)] }

// columnsOf reads a header, or the names in a JSON object.
func columnsOf(names []string) ([]column, error) {
	columns := make([]column, 0, len(names))
	for _, name := range names {
		c := columnOf(name)
		if c != colOther && slices.Contains(columns, c) {
			return nil, fmt.Errorf("%s and %s both name the column %s; keep one", task.Quote(names[slices.Index(columns, c)]), task.Quote(name), c)
		}
		columns = append(columns, c)
	}
	// To pass over a misspelling of these would schedule every task without its payload.
	for i, name := range names {
		for _, meant := range []column{colPayload, colPayloadBase64, colContentType} {
			if columns[i] == colOther && !slices.Contains(columns, meant) && isNear(fold(name), fold(meant.String())) {
				return nil, fmt.Errorf("%s is not a column; did you mean %s?", task.Quote(name), meant)
			}
		}
	}
	return columns, nil
}

func isNear(a, b string) bool {
	const slips = 2
	return max(len(a)-len(b), len(b)-len(a)) <= slips && levenshtein.ComputeDistance(a, b) <= slips
}
