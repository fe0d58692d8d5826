package report

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// column is a value's heading in a table, and its format in a line of progress.
type column struct{ key, heading, short string }

func outcomeColumns() []column {
	return []column{
		{Tasks, "tasks", "n=%s"},
		{Rate, "tasks/s", "%s/s"},
		{AcceptRate, "accepted/s", "accepted=%s/s"},
		{Seconds, "seconds", "%ss"},
		{FirstCallback, "first callback, ms", "first=%sms"},
		{FirstQueues, "first 1,000 queues, s", "first=%ss"},
		{LastQueues, "last 1,000 queues, s", "last=%ss"},
		{Scrape, "/metrics, ms", "metrics=%sms"},
		{Change, "change to a queue, ms", "change=%sms"},
		{P50, "p50, ms", "p50=%s"},
		{P99, "p99, ms", "p99=%s"},
		{Max, "max, ms", "max=%s"},
		{Early, "early", "early=%s"},
		{Late, "over 5 s late", "late=%s"},
		{Lost, "lost", "lost=%s"},
		{Repeated, "repeated", "repeated=%s"},
		{ByBackend, "woken by backend, %", "backend=%s%%"},
		{BySweep, "by sweep, %", "sweep=%s%%"},
	}
}

func costColumns() (columns []column) {
	for _, role := range []string{"service", "store", "backend", "generator"} {
		columns = append(columns,
			column{CPU + role, role + " CPU, µs/task", role + "=%sµs"},
			column{Idle + role, role + " CPU, % of a core", role + "=%s%%"})
	}
	return append(columns,
		column{AllCPU, "all CPU, µs/task", "all=%sµs"},
		column{Memory + "service", "service, MB", "%sMB"},
		column{Memory + "store", "store, MB", ""},
		column{Memory + "backend", "backend, MB", ""},
		column{SQL, "SQL/task", "sql=%s"},
		column{ShardSQL, "SQL/task on each shard", "shard-sql=%s"},
		column{ShardRows, "rows/task on each shard", "shard-rows=%s"},
		column{IdleSQL, "SQL/s", "sql=%s/s"})
}

// Write renders all the results in a folder as Markdown and SVG, into that folder.
func Write(dir string) error {
	all, err := read(dir)
	if err != nil {
		return err
	}
	var page strings.Builder
	page.WriteString("# Benchmark\n\nEach figure is the median of the runs, with their range in brackets.\n")
	for _, group := range all.groupBy(func(r Result) string { return r.Machine }) {
		fmt.Fprintf(&page, "\nMachine: %s.\n", group[0].Machine)
	}
	var failures [][]string
	for _, r := range all.where(func(r Result) bool { return r.Error != "" }) {
		failures = append(failures, []string{r.Row, r.Workload, r.Run, r.Error})
	}
	writeTable(&page, "## Failed trials\n\nThe tables below leave these out.", []string{"row", "workload", "run", "why"}, failures)

	passed := all.where(func(r Result) bool { return r.Error == "" })
	writeTable(&page, "## Targets\n\nA ratio compares trials of the same run.",
		[]string{"target", "wanted", "measured", "against", "runs", "met"}, targetLines(passed))
	for _, group := range passed.groupBy(func(r Result) string { return r.Workload + r.WorkloadAbout }) {
		name := group[0].Workload
		fmt.Fprintf(&page, "\n## %s\n\nWorkload: %s.\n", name, group[0].WorkloadAbout)
		writeValues(&page, group, outcomeColumns())
		writeValues(&page, group, costColumns())
		if svg := chart(group); svg != "" {
			fmt.Fprintf(&page, "\n![%s](%s.svg)\n", name, name)
			if err := os.WriteFile(filepath.Join(dir, filepath.Base(name)+".svg"), []byte(svg), 0o644); err != nil {
				return err
			}
		}
	}
	var rows [][]string
	for _, group := range all.groupBy(func(r Result) string { return r.Row + r.RowAbout }) {
		rows = append(rows, []string{group[0].Row, group[0].RowAbout})
	}
	writeTable(&page, "## Rows", []string{"row", "what runs"}, rows)
	return os.WriteFile(filepath.Join(dir, MarkdownFile), []byte(page.String()), 0o644)
}

// writeValues writes a line for each row, with those of the columns that hold anything.
func writeValues(page *strings.Builder, workload results, columns []column) {
	columns = slices.DeleteFunc(columns, func(c column) bool { return len(workload.values(c.key)) == 0 })
	if len(columns) == 0 {
		return
	}
	headings := []string{"row", "runs"}
	for _, c := range columns {
		headings = append(headings, c.heading)
	}
	var lines [][]string
	for _, row := range workload.groupBy(byRow) {
		line := []string{row[0].Row, fmt.Sprint(len(row))}
		for _, c := range columns {
			line = append(line, row.values(c.key).String())
		}
		lines = append(lines, line)
	}
	writeTable(page, "", headings, lines)
}

func writeTable(page *strings.Builder, title string, headings []string, lines [][]string) {
	if len(lines) == 0 {
		return
	}
	if title != "" {
		fmt.Fprintf(page, "\n%s\n", title)
	}
	fmt.Fprintf(page, "\n| %s |\n|%s\n", strings.Join(headings, " | "), strings.Repeat("---|", len(headings)))
	plain := strings.NewReplacer("|", `\|`, "\n", " ", "<", "&lt;")
	for _, line := range lines {
		for _, cell := range line {
			fmt.Fprintf(page, "| %s ", plain.Replace(cell))
		}
		page.WriteString("|\n")
	}
}
