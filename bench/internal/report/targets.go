package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// figure picks one value from the trials of some rows.
type figure struct {
	rows          []string
	workload, key string
}

// target bounds a figure's ratio to the best value of another, in the same run.
type target struct {
	name        string
	of, against figure
	atLeast     bool
	bound       float64
}

func targets() []target {
	const atLeast, atMost = true, false
	sale := func(rows ...string) figure { return figure{rows, "sale", Rate} }
	drain := func(rows ...string) figure { return figure{rows, "drain", Rate} }
	p50 := func(rows ...string) figure { return figure{rows, "late-1000", P50} }
	p99 := func(rows ...string) figure { return figure{rows, "late-1000", P99} }
	return []target{
		{"sale with batches, to delayd without", sale("batch"), sale("wheel"), atLeast, 6},
		{"sale with batches, to the scanner with a transaction for each order", sale("batch"), sale("cron-fast"), atLeast, 4},
		{"drain with batches, to the 10 ms scanner", drain("batch"), drain("cron-fast"), atLeast, .8},
		{"p99 at 1,000/s, with batches to without", p99("batch"), p99("wheel"), atMost, 1.2},
		{"drain, to the variant old", drain("wheel"), drain("wheel@old"), atLeast, 1},
		{"p50 at 1,000/s, to the variant old", p50("wheel"), p50("wheel@old"), atMost, 1},
		{"p99 at 1,000/s, to the variant old", p99("wheel"), p99("wheel@old"), atMost, 1},
		{"drain of a fair queue of 1,000 groups, to a plain queue", drain("fair"), drain("wheel", "wheel@old"), atLeast, .8},
	}
}

func (f figure) in(run results) results {
	return run.where(func(r Result) bool {
		_, ok := r.Values[f.key]
		return ok && r.Workload == f.workload && slices.Contains(f.rows, r.Row)
	})
}

// measure returns the target's value in each run that has one, and the rows that it was held against.
func (t target) measure(all results) (values sample, rivals []string) {
	for _, run := range all.groupBy(func(r Result) string { return r.Run }) {
		own := t.of.in(run).values(t.of.key)
		if len(own) == 0 {
			continue
		}
		others, key := t.against.in(run), t.against.key
		if len(others) == 0 {
			continue
		}
		pick := slices.MinFunc[results]
		if t.atLeast {
			pick = slices.MaxFunc[results]
		}
		best := pick(others, func(a, b Result) int { return cmp.Compare(a.Values[key], b.Values[key]) })
		values, rivals = append(values, own.median()/best.Values[key]), append(rivals, best.Row)
	}
	slices.Sort(rivals)
	return values, slices.Compact(rivals)
}

// targetLines leaves out the targets that no run measured.
func targetLines(all results) (lines [][]string) {
	for _, t := range targets() {
		values, rivals := t.measure(all)
		if len(values) == 0 {
			continue
		}
		wanted, met := "at most ", values.median() <= t.bound
		if t.atLeast {
			wanted, met = "at least ", values.median() >= t.bound
		}
		lines = append(lines, []string{t.name, wanted + Number(t.bound), values.String(), strings.Join(rivals, ", "),
			fmt.Sprint(len(values)), map[bool]string{true: "yes", false: "**no**"}[met]})
	}
	return lines
}
