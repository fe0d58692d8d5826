package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/delayd/delayd/test/drill/check"
	"github.com/delayd/delayd/test/drill/history"
)

func newTable() *tabwriter.Writer {
	return tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
}

// quantile takes values in rising order.
func quantile(sorted []time.Duration, q float64) time.Duration {
	if len(sorted) == 0 {
		return 0
	}
	return sorted[int(q*float64(len(sorted)-1))].Round(time.Millisecond)
}

func printChecks(h *history.History, r check.Result) {
	fmt.Printf("  %d PREVENTED, %d calls with no reply, %d recoveries timed, peak memory %d MiB, overloaded for %s\n",
		r.Prevented, r.Unanswered, r.Recoveries, h.PeakMemory>>20, r.Overloaded.Round(time.Second))
	fmt.Printf("  %d tasks replaced; undos brought back %d, and passed over %d\n", r.Replaced, r.Undone, r.PassedOver)
	fmt.Printf("  %d tasks were pulled, and %d of their leases ran out; %d outbox reschedules met an attempt\n", r.Pulled, r.Lapsed, r.MovedInFlight)
	fmt.Printf("  schedules made %d occurrences, and passed over %d after an outage of the store\n", r.Occurrences, r.Missed)
	for _, mishap := range history.Mishaps() {
		fmt.Printf("  %d tasks had no result from a batch that %s\n", r.Mishaps[mishap], mishap)
	}
	fmt.Printf("  lateness of %d first attempts with no fault near: p50 %s, p99 %s\n",
		len(r.CalmLateness), quantile(r.CalmLateness, .5), quantile(r.CalmLateness, .99))
	fmt.Printf("  %d callbacks were accepted where no fault would excuse a repeat\n", r.CalmAccepted)
	for _, o := range r.ReceiverOutages {
		fmt.Printf("  an outage (%s) saw %d attempts and cost %d retries; %d were probes, %d in its second half\n", o.Harm, o.Attempts, o.Spent, o.Probes, o.LateProbes)
	}
	for _, w := range r.Waves {
		fmt.Printf("  a slow receiver took %s for %s of work, in %d tasks and %d repeats\n", w.Took.Round(100*time.Millisecond), w.Work, w.Tasks, w.Repeats)
	}
	fmt.Printf("  beside bad tasks, the latest good one waited %s\n", r.WorstNeighbour.Round(time.Millisecond))
	if r.BesideLostShard > 0 {
		fmt.Printf("  %d attempts fell due beside a shard that was down, and the latest waited %s\n", r.BesideLostShard, r.WorstBesideLostShard.Round(time.Millisecond))
	}
	for _, name := range check.Names() {
		violations := r.Violations[name]
		if len(violations) == 0 {
			fmt.Printf("  ok    %s\n", name)
			continue
		}
		fmt.Printf("  FAIL  %s (%d)\n", name, len(violations))
		for _, line := range violations[:min(3, len(violations))] {
			fmt.Printf("          %s\n", line)
		}
	}
	for _, doubt := range r.Doubts {
		fmt.Printf("  FAIL  inconclusive: %s\n", doubt)
	}
}

func printTotals(results []result) {
	if len(results) == 0 {
		return
	}
	total := result{setup: "total", Result: check.Result{Violations: map[check.Name][]string{}}}
	kinds := map[string]int{}
	for _, r := range results {
		total.Tasks, total.Faults, total.Repeats = total.Tasks+r.Tasks, total.Faults+r.Faults, total.Repeats+r.Repeats
		total.WorstRecovery = max(total.WorstRecovery, r.WorstRecovery)
		for name, lines := range r.Violations {
			total.Violations[name] = append(total.Violations[name], lines...)
		}
		for _, f := range r.faults {
			kinds[f.Kind]++
		}
	}
	fmt.Println("\nfaults that took effect:")
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		fmt.Printf("%6d  %s\n", kinds[kind], kind)
	}
	if len(results) > 1 {
		results = append(results, total)
	}
	table := newTable()
	defer table.Flush()
	fmt.Fprint(table, "\n\ttasks\tfaults\tlost\tearly\tlate\tfalse PREVENTED\trepeats\tdouble effects\tworst recovery\t\n")
	for _, r := range results {
		recovery := "-"
		if r.WorstRecovery > 0 {
			recovery = fmt.Sprintf("%.1fs", r.WorstRecovery.Seconds())
		}
		v := r.Violations
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%s\t\n", r.setup, r.Tasks, r.Faults, len(v[check.Durable]), len(v[check.NeverEarly]),
			len(v[check.OnTime])+len(v[check.Recovery]), len(v[check.HonestCancel]), r.Repeats, len(v[check.EffectOnce]), recovery)
	}
}
