package report

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// chart draws a workload's main figure: a bar for each row's median, and a line for its range.
func chart(workload results) string {
	const width, left, span, top, step = 760, 150, 420, 44, 24
	key, unit := Rate, "tasks a second; more is better"
	switch {
	case len(workload.values(Rate)) > 0:
	case len(workload.values(FirstCallback)) > 0:
		key, unit = FirstCallback, "ms to the first callback, on a log scale; less is better"
	default:
		key, unit = P99, "p99 lateness in ms, on a log scale; less is better"
	}
	rows := workload.where(func(r Result) bool { _, ok := r.Values[key]; return ok }).groupBy(byRow)
	if len(rows) == 0 {
		return ""
	}
	scale := func(value float64) float64 {
		if key == Rate {
			return value
		}
		return math.Log10(max(value, 1))
	}
	longest := max(scale(slices.Max(workload.values(key))), 1)
	length := func(value float64) float64 { return span * scale(value) / longest }

	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="12" y="24"><tspan font-weight="bold">%s:</tspan> %s</text>
`, width, top+step*len(rows)+8, html.EscapeString(workload[0].Workload), unit)
	for i, row := range rows {
		values, y, colour := row.values(key), top+step*i, "#2f6fde"
		if row[0].Peer {
			colour = "#a3abb8"
		}
		low, high := left+length(slices.Min(values)), left+length(slices.Max(values))
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`, left-8, y+13, html.EscapeString(row[0].Row))
		fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%.1f" height="17" fill="%s"/>`, left, y, length(values.median()), colour)
		fmt.Fprintf(&svg, `<path d="M%.1f %d.5H%.1f" stroke="#111" stroke-width="2"/>`, low, y+8, high)
		fmt.Fprintf(&svg, `<text x="%.1f" y="%d">%s</text>`+"\n", high+6, y+13, values)
	}
	return svg.String() + "</svg>\n"
}
