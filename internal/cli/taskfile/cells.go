package taskfile

import (
	"errors"
	"strings"
)

// The separators of a table. bar is that of the mysql client's boxes.
const (
	tab = "\t"
	bar = "|"
)

var separators = []string{tab, ",", ";", bar}

var errQuote = errors.New(`a quote is left open, or has text after it; put the whole value in quotes, and double each quote inside, as in "{""a"":1}"`)

type cell struct {
	text   string
	quoted bool
	// bareTab marks a value between tabs and without quotes, which may have the mysql client's escapes.
	bareTab bool
}

// splitCells splits a row, and calls more for the line break and the next line while a quote is open.
//
// encoding/csv will not do: after one stray quote it takes the rest of the file for
// one value, and it hides whether a value had quotes, which tells NULL from "NULL".
func splitCells(text, separator string, more func() (string, bool)) (cells []cell, err error) {
	for {
		quoted, isQuoted := strings.CutPrefix(strings.TrimLeft(text, " "), `"`)
		var value, beside string
		var goesOn bool
		if isQuoted && separator != bar {
			value, text, err = cutQuoted(quoted, more)
			beside, text, goesOn = strings.Cut(text, separator)
			if err != nil || strings.TrimSpace(beside) != "" {
				return nil, errQuote
			}
			cells = append(cells, cell{text: value, quoted: true})
		} else {
			value, text, goesOn = strings.Cut(text, separator)
			cells = append(cells, bareCell(value, separator))
		}
		if !goesOn {
			return cells, nil
		}
	}
}

// cutQuoted is given what follows an opening quote.
func cutQuoted(text string, more func() (string, bool)) (value, rest string, err error) {
	var whole strings.Builder
	for {
		before, after, found := strings.Cut(text, `"`)
		whole.WriteString(before)
		switch {
		case !found:
			text, found = more()
			if !found {
				return "", "", errQuote
			}
		case strings.HasPrefix(after, `"`):
			whole.WriteByte('"')
			text = after[1:]
		default:
			return whole.String(), after, nil
		}
	}
}

// splitBare splits a row in which a quote is only a character.
func splitBare(text, separator string) (cells []cell) {
	for value := range strings.SplitSeq(text, separator) {
		cells = append(cells, bareCell(value, separator))
	}
	return cells
}

func bareCell(text, separator string) cell {
	switch trimmed := strings.TrimSpace(text); {
	case trimmed == "NULL", trimmed == `\N`:
		return cell{}
	case separator == bar:
		return cell{text: trimmed}
	}
	return cell{text: text, bareTab: separator == tab}
}

func isBlank(cells []cell) bool {
	for _, c := range cells {
		if strings.TrimSpace(c.text) != "" {
			return false
		}
	}
	return true
}
