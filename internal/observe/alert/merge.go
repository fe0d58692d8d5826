package alert

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// With a summary for each type of alert, these keep a message within WeCom's 2,048 bytes, the least of the services'.
const (
	linesSize   = 1200
	summarySize = 140
)

// merge makes one message of alerts: a line for each while there is room, and the rest counted by type.
func (c *chat) merge(alerts []Alert) string {
	var lines []string
	size, rest := 0, map[string][]string{}
	for _, alert := range alerts {
		line := shorten(c.escaper.Replace(alert.Text), linesSize-1)
		size += len(line) + 1
		if size <= linesSize {
			lines = append(lines, line)
		} else {
			rest[alert.Type] = append(rest[alert.Type], cmp.Or(alert.Data.Queue, alert.Data.Outbox))
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(rest)) {
		summary := fmt.Sprintf("and %d more of %s: %s", len(rest[kind]), kind, strings.Join(rest[kind], ", "))
		lines = append(lines, shorten(c.escaper.Replace(summary), summarySize))
	}
	return strings.Join(lines, "\n")
}

func shorten(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size-len("…")], "") + "…"
}
