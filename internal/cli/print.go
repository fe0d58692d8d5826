package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/mattn/go-isatty"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/delayd/delayd/internal/api/apijson"
	"github.com/delayd/delayd/internal/task"
)

// printer is the only way to the terminal, and lets no control character through.
type printer struct {
	in    io.Reader
	out   io.Writer // results
	notes io.Writer // prompts, progress and remarks
	json  bool
}

// show prints a reply as JSON, or calls forPeople.
func (p *printer) show(reply proto.Message, forPeople func()) error {
	if !p.json {
		forPeople()
		return nil
	}
	data, err := apijson.Marshal(reply)
	if err != nil {
		return err
	}
	return p.jsonLine(data)
}

// jsonLine also escapes what JSON allows in a string and a terminal would obey, such as U+009B.
func (p *printer) jsonLine(data []byte) error {
	var compact, line bytes.Buffer
	if err := json.Compact(&compact, data); err != nil {
		return err
	}
	for _, r := range compact.String() {
		if strconv.IsGraphic(r) {
			line.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&line, `\u%04x`, unit)
		}
	}
	_, err := fmt.Fprintln(p.out, line.String())
	return err
}

func (p *printer) say(format string, args ...any) {
	fmt.Fprintln(p.out, plain(fmt.Sprintf(format, args...)))
}

func (p *printer) note(format string, args ...any) {
	fmt.Fprintln(p.notes, plain(fmt.Sprintf(format, args...)))
}

// table aligns rows in columns. An empty cell is a dash, so that awk can count them.
func (p *printer) table(rows [][]string) {
	w := tabwriter.NewWriter(p.out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = plain(cell); cell == "" {
				cells[i] = "-"
			}
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	w.Flush()
}

// plain spells out control characters and broken UTF-8, as in \x1b.
func plain(text string) string {
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		char := text[:size]
		if !strconv.IsGraphic(r) || r == utf8.RuneError {
			char = strings.Trim(strconv.Quote(char), `"`)
		}
		out.WriteString(char)
		text = text[size:]
	}
	return out.String()
}

// payloadText puts a JSON payload on one line, and leaves any other as it is.
func payloadText(payload []byte) string {
	var compact bytes.Buffer
	if json.Compact(&compact, payload) != nil {
		return string(payload)
	}
	return compact.String()
}

// timeText is in the local zone, and in a form that the flags take back.
func timeText(t *timestamppb.Timestamp) string {
	if t == nil {
		return ""
	}
	return t.AsTime().Local().Format(time.RFC3339)
}

// timeAndDistance adds "(in 30m)" or "(5s ago)".
func (a *app) timeAndDistance(t *timestamppb.Timestamp) string {
	switch distance := t.AsTime().Sub(a.now()).Round(time.Second); {
	case t == nil:
		return ""
	case distance > 0:
		return fmt.Sprintf("%s (in %s)", timeText(t), task.FormatDuration(distance))
	case distance < 0:
		return fmt.Sprintf("%s (%s ago)", timeText(t), task.FormatDuration(distance.Abs()))
	default:
		return timeText(t) + " (now)"
	}
}

func tasksText(n int64) string {
	if n == 1 {
		return "1 task"
	}
	return fmt.Sprintf("%d tasks", n)
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && isatty.IsTerminal(file.Fd())
}

func progressBar(done, total int64) string {
	percent := int(min(100, 100*done/max(total, 1)))
	return fmt.Sprintf("[%-*s] %3d%%  ", barWidth, strings.Repeat("#", percent*barWidth/100), percent)
}
