package taskfile

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxRow holds the largest payload, however it is quoted.
const maxRow = 2 << 20

type line struct {
	number  int
	text    string
	ending  string
	tooLong bool // text is then only its end
	unended bool // the file stops in it
}

// lines reads a file line by line, and takes back those that were read in vain.
type lines struct {
	scanner  *bufio.Scanner
	end      byte // of a line; the first one decides, since the mysql client leaves a CR in a value as it is
	scanned  line
	returned []line
}

func newLines(in io.Reader) *lines {
	l := &lines{scanner: bufio.NewScanner(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))}
	l.scanner.Buffer(make([]byte, 64<<10), 2*maxRow)
	l.scanner.Split(l.split)
	return l
}

// next returns io.EOF after the last line.
func (l *lines) next() (line, error) {
	if len(l.returned) > 0 {
		first := l.returned[0]
		l.returned = l.returned[1:]
		return first, nil
	}
	l.scanned = line{number: l.scanned.number + 1}
	if !l.scanner.Scan() || l.scanner.Err() != nil {
		return line{}, cmp.Or(l.scanner.Err(), io.EOF)
	}
	whole := l.scanner.Text()
	l.scanned.text = strings.TrimRight(strings.TrimSuffix(whole, "\n"), "\r")
	l.scanned.ending = whole[len(l.scanned.text):]
	return l.scanned, nil
}

func (l *lines) unread(read ...line) { l.returned = slices.Concat(read, l.returned) }

func (l *lines) split(data []byte, atEOF bool) (advance int, token []byte, err error) {
	if l.end == 0 {
		l.end = lineEnd(data)
	}
	at := bytes.IndexByte(data, cmp.Or(l.end, '\n'))
	switch {
	case at >= 0:
		return at + 1, data[:at+1], nil
	case atEOF && len(data) > 0:
		l.scanned.unended = true
		return len(data), data, nil
	case len(data) > maxRow:
		l.scanned.tooLong = true
		return len(data) - 1, nil, nil
	}
	return 0, nil, nil
}

// lineEnd returns what ends the first line of data, or 0 if that cannot be told yet.
func lineEnd(data []byte) byte {
	at := bytes.IndexAny(data, "\r\n")
	if at < 0 {
		return 0
	}
	switch rest := bytes.TrimLeft(data[at:], "\r"); {
	case len(rest) == 0:
		return 0
	case rest[0] == '\n':
		return '\n'
	}
	return '\r'
}
