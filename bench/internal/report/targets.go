package report

import (
	"fmt"
)

// figure picks one value from the trials of a row.
type figure struct {
	row, workload, key string
}

// target bounds a figure's ratio to another, in the same run.
type target struct {
	name        string
	of, against figure
	atLeast     bool
	bound       float64
}

func targets() []target {
	const atLeast, atMost = true, false
	sale := func(row string) figure { return figure{row, "sale", Rate} }
	drain := func(row string) figure { return figure{row, "drain", Rate} }
	p99 := func(row string) figure { return figure{row, "late-1000", P99} }
	return []target{
		{"sale with batches, to delayd without", sale("batch"), sale("wheel"), atLeast, 6},
		{"sale with batches, to the scanner with a transaction for each order", sale("batch"), sale("cron-fast"), atLeast, 4},
		{"drain with batches, to the 10 ms scanner", drain("batch"), drain("cron-fast"), atLeast, .8},
		{"p99 at 1,000/s, with batches to without", p99("batch"), p99("wheel"), atMost, 1.2},
		{"drain of a fair queue of 1,000 groups, to a plain queue", drain("fair"), drain("wheel"), atLeast, .8},
	}
}

func (f figure) in(run results) results {
	return run.where(func(r Result) bool {
		_, ok := r.Values[f.key]
		return ok && r.Workload == f.workload && r.Row == f.row
	})
}

// measure returns the target's ratio in each run that has both figures.
func (t target) measure(all results) (values sample) {
	for _, run := range all.groupBy(func(r Result) string { return r.Run }) {
		own, other := t.of.in(run).values(t.of.key), t.against.in(run).values(t.against.key)
		if len(own) > 0 && len(other) > 0 {
			values = append(values, own.median()/other.median())
		}
	}
	return values
}

// targetLines leaves out the targets that no run measured.
func targetLines(all results) (lines [][]string) {
	for _, t := range targets() {
		values := t.measure(all)
		if len(values) == 0 {
			continue
		}
		wanted, met := "at most ", values.median() <= t.bound
		if t.atLeast {
			wanted, met = "at least ", values.median() >= t.bound
		}
		lines = append(lines, []string{t.name, wanted + Number(t.bound), values.String(), t.against.row,
			fmt.Sprint(len(values)), map[bool]string{true: "yes", false: "**no**"}[met]})
	}
	return lines
}
