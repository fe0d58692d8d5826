// Package taskfile writes files of tasks, and reads them as delayd, the mysql
// client or a spreadsheet has saved them. It holds one row at a time.
package taskfile

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/delayd/delayd/internal/task"
)

// headerWithin is how many lines may hold titles and remarks above the header.
const headerWithin = 20

var (
	errTooLong = errors.New("the row is over 2 MiB, and a payload may have 256 KiB")
	// boxRule is what the mysql client prints around a table on a terminal.
	boxRule = regexp.MustCompile(`^(\+[-+]+|\d+ rows? in set.*)\s*$`)
)

// Reader reads the rows of one file.
type Reader struct {
	// HeaderLine is where a table's header is, TitleLines how many lines of text are above it,
	// and Unread the names in it that mean nothing here.
	HeaderLine, TitleLines int
	Unread                 []string

	lines     *lines
	isJSON    bool
	separator string
	spaced    bool // a space follows each separator, and is no part of a value
	bare      bool // the header is between tabs, and has no quotes
	columns   []column
}

// NewReader reads up to the first row. A file with nothing but ids needs no header.
func NewReader(in io.Reader) (*Reader, error) {
	r := &Reader{lines: newLines(in)}
	var above []line
	for len(above) < headerWithin {
		l, err := r.lines.next()
		text := strings.TrimSpace(l.text)
		switch {
		case errors.Is(err, io.EOF):
			return r, r.withoutHeader(above)
		case err != nil:
			return nil, err
		case text == "" || boxRule.MatchString(text):
			continue
		case text == "[" || strings.HasPrefix(text, "[{"):
			return nil, errors.New("it is a JSON array; give one object a line, as from jq -c '.[]'")
		case strings.HasPrefix(text, "{"):
			r.isJSON = true
			r.lines.unread(append(above, l)...)
			return r, nil
		}
		separator, names := asHeader(l.text)
		if names != nil {
			r.HeaderLine, r.TitleLines, r.separator = l.number, len(above), separator
			r.spaced = separator != bar && strings.Contains(l.text, separator+" ")
			r.bare = separator == tab && !strings.Contains(l.text, `"`)
			return r, r.setColumns(names)
		}
		above = append(above, l)
	}
	return r, r.withoutHeader(above)
}

// asHeader splits a line that names the id column, by whichever separator finds the most names.
func asHeader(text string) (separator string, names []string) {
	for _, candidate := range separators {
		cells, _ := splitCells(text, candidate, func() (string, bool) { return "", false }) // none, if it is the wrong one
		var found []string
		for _, c := range cells {
			found = append(found, strings.TrimSpace(c.text))
		}
		if len(found) > len(names) && slices.ContainsFunc(found, func(name string) bool { return columnOf(name) == colID }) {
			separator, names = candidate, found
		}
	}
	return separator, names
}

func (r *Reader) setColumns(names []string) (err error) {
	r.columns, err = columnsOf(names)
	if err != nil {
		return fmt.Errorf("line %d: %w", r.HeaderLine, err)
	}
	for i, name := range names {
		isOurs := fold(name) == historyColumn || slices.ContainsFunc(exportedColumns, func(exported string) bool { return fold(exported) == fold(name) })
		if r.columns[i] == colOther && name != "" && !isOurs {
			r.Unread = append(r.Unread, name)
		}
	}
	return nil
}

func (r *Reader) withoutHeader(read []line) error {
	r.separator, r.columns = tab, []column{colID}
	r.lines.unread(read...)
	if len(read) == 0 {
		r.isJSON = true // which needs no header
		return nil
	}
	switch first := strings.TrimSpace(read[0].text); {
	case strings.HasPrefix(first, "PK\x03\x04"), strings.ContainsRune(first, 0), !utf8.ValidString(first):
		return errors.New("it is not UTF-8 text; save it as CSV UTF-8")
	case strings.ContainsAny(first, " ,;|\t"):
		return fmt.Errorf("no header names the column id, and line %d is %s; start the file with a header such as id,due_at,payload",
			read[0].number, task.Quote(first))
	}
	return nil
}

// CheckTimes refuses a table that has no column for a time.
func (r *Reader) CheckTimes() error {
	if r.isJSON || slices.ContainsFunc(r.columns, func(c column) bool { return slices.Contains(timeColumns, c) }) {
		return nil
	}
	return errors.New("no column holds a time; the header needs id, and one of due_at, due_at_ms, delay and delay_ms")
}

// Next returns the next row that is not blank, and io.EOF after the last. A bad row is no error here.
func (r *Reader) Next() (Row, error) {
	for {
		l, err := r.lines.next()
		switch {
		case err != nil:
			return Row{}, err
		case l.tooLong:
			return Row{Line: l.number, err: errTooLong}, nil
		case strings.TrimSpace(l.text) == "", r.separator == bar && boxRule.MatchString(l.text):
			continue
		case r.isJSON:
			return jsonRow(l), nil
		}
		cells, last, err := r.cellsFrom(l)
		if err == nil && (isBlank(cells) || r.isHeader(cells)) {
			continue
		}
		row := Row{Line: l.number, LastLine: last.number, err: err}
		if err == nil {
			row.err = r.fill(&row, cells, last.unended)
		}
		return row, nil
	}
}

// cellsFrom reads the row that starts on a line. If its quotes are wrong, it is that line alone.
func (r *Reader) cellsFrom(first line) (cells []cell, last line, err error) {
	read, size := []line{first}, len(first.text)
	cells, err = splitCells(first.text, r.separator, func() (string, bool) {
		l, err := r.lines.next() // an error comes again
		if err != nil {
			return "", false
		}
		text := read[len(read)-1].ending + l.text
		read, size = append(read, l), size+len(text)
		return text, size <= maxRow && !l.tooLong
	})
	// A program that left the header bare quotes only where it must. Other quotes are the value's own, as in a JSON string.
	needless := func(c cell) bool { return c.quoted && !strings.ContainsAny(c.text, "\"\t\r\n,") }
	// The mysql client quotes nothing, so two stray quotes can seem to join values or rows that are whole without them.
	isWhole := func(l line) bool { return strings.Count(l.text, tab)+1 == len(r.columns) }
	last = read[len(read)-1]
	joined := (len(read) > 1 || len(cells) < len(r.columns)) && isWhole(first) && isWhole(last)
	if err == nil && (!r.bare || !joined && !slices.ContainsFunc(cells, needless)) {
		return cells, last, nil
	}
	if len(read) > 1 {
		r.lines.unread(read[1:]...)
	}
	if r.separator == tab {
		return splitBare(first.text, tab), first, nil // as the mysql client writes it
	}
	return nil, first, err
}

// isHeader finds the header again, in files that were joined.
func (r *Reader) isHeader(cells []cell) bool {
	return len(cells) > 1 && slices.EqualFunc(cells, r.columns, func(c cell, named column) bool { return columnOf(c.text) == named })
}

func (r *Reader) fill(row *Row, cells []cell, unended bool) error {
	switch have, want := len(cells), len(r.columns); {
	case have > want && !isBlank(cells[want:]):
		return fmt.Errorf("the row has %d values and the header %d; put a value that holds %q in quotes", have, want, r.separator)
	case have < want && unended:
		return fmt.Errorf("the file stops after %d of this row's %d values; check that it is whole", have, want)
	}
	for i, c := range cells[:min(len(cells), len(r.columns))] {
		if r.spaced && !c.quoted {
			c.text = strings.TrimPrefix(c.text, " ")
		}
		row.cells[r.columns[i]] = c
	}
	return nil
}
