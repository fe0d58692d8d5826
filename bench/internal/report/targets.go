package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// figure picks one value from the trials of some rows.
type figure struct {
	rows          func(Result) bool
	workload, key string
}

// target bounds a figure or, with against, its ratio to the best such value in the same run.
type target struct {
	name    string
	of      figure
	against *figure
	atLeast bool
	bound   float64
}

func row(names ...string) func(Result) bool {
	return func(r Result) bool { return slices.Contains(names, r.Row) }
}

func targets() []target {
	const atLeast, atMost = true, false
	peer := func(r Result) bool { return r.Peer && !strings.ContainsAny(r.Row, "+@/") }
	wheel, pull, asynq := row("wheel"), row("pull/in-worker"), row("asynq", "asynq-tuned")
	exact, scanner := row("exact"), row("cron-fast")
	// The default MySQL is never held against the tuned one.
	likePeer := func(r Result) bool { return peer(r) && r.Row != "cron-tuned" }
	otherPeer := func(r Result) bool { return likePeer(r) && !asynq(r) }
	list := []target{
		{"drain, to the best peer", figure{wheel, "drain", Rate}, &figure{likePeer, "drain", Rate}, atLeast, 1.5},
		{"the same, with MySQL tuned", figure{row("wheel-tuned"), "drain", Rate}, &figure{peer, "drain", Rate}, atLeast, 1.5},
		{"orders through their whole life, to the variant old", figure{wheel, "life", Rate}, &figure{row("wheel@old"), "life", Rate}, atLeast, 1.5},
		{"exact: p50 at 1,000/s, to the 10 ms scanner", figure{exact, "late-1000", P50}, &figure{scanner, "late-1000", P50}, atMost, .2},
		{"exact: p99 at 1,000/s, to the 10 ms scanner", figure{exact, "late-1000", P99}, &figure{scanner, "late-1000", P99}, atMost, .5},
		{"p99 at 1,000/s, ms", figure{wheel, "late-1000", P99}, nil, atMost, 25},
		{"p99 at 3,000/s, ms", figure{wheel, "late-3000", P99}, nil, atMost, 100},
		{"accept by single calls, to the best peer but asynq", figure{wheel, "accept-call", Rate}, &figure{otherPeer, "accept-call", Rate}, atLeast, .9},
		{"accept through the Go client, to asynq", figure{wheel, "accept-client", Rate}, &figure{asynq, "accept-call", Rate}, atLeast, .6},
		{"accept in batches, to asynq's single calls", figure{wheel, "accept-batch", Rate}, &figure{asynq, "accept-call", Rate}, atLeast, 1.5},
		{"ten million waiting: drain, to an empty table", figure{row("wheel+10m"), "drain", Rate}, &figure{wheel, "drain", Rate}, atLeast, .75},
		{"ten million waiting: p99, to an empty table", figure{row("wheel+10m"), "late-1000", P99}, &figure{wheel, "late-1000", P99}, atMost, 2},
		{"ten million waiting: delayd in a drain, MB", figure{row("wheel+10m"), "drain", Memory + "service"}, nil, atMost, 150},
		{"a million waiting: delayd at 1,000/s, MB", figure{row("wheel+1m"), "late-1000", Memory + "service"}, nil, atMost, 150},
		{"a backlog of overdue tasks: delayd, MB", figure{wheel, "overdue", Memory + "service"}, nil, atMost, 150},
		{"idle delayd, % of a core", figure{wheel, "idle", Idle + "service"}, nil, atMost, 1},
		{"pull's drain, to push's", figure{pull, "drain", Rate}, &figure{wheel, "drain", Rate}, atLeast, 1},
		{"pull's p99 at 1,000/s, to push's", figure{pull, "late-1000", P99}, &figure{wheel, "late-1000", P99}, atMost, 1.5},
		{"delayd with 1,000 idle workers, % of a core", figure{wheel, "idle-workers", Idle + "service"}, nil, atMost, 2},
		{"postponing a million tasks, to the variant old", figure{row("wheel+1m"), "postpone", Seconds}, &figure{row("wheel+1m@old"), "postpone", Seconds}, atMost, 1. / 3},
		{"p99 over 100 of 10,000 queues, to one queue", figure{wheel, "queues", P99}, &figure{wheel, "late-1000", P99}, atMost, 2},
	}
	for _, b := range []struct {
		name string
		p99  float64
	}{{"wheel", 30}, {"heap", 30}, {"zset", 50}, {"dlx", 150}, {"dbpoll", 150}} {
		rows := row(b.name + "+100k")
		list = append(list,
			target{b.name + ", 100,000 waiting: p99 at 1,000/s, ms", figure{rows, "late-1000", P99}, nil, atMost, b.p99},
			target{b.name + ", 100,000 waiting: woken by the backend, %", figure{rows, "late-1000", ByBackend}, nil, atLeast, 99})
	}
	return list
}

func (f figure) in(run results) results {
	return run.where(func(r Result) bool {
		_, ok := r.Values[f.key]
		return ok && r.Workload == f.workload && f.rows(r)
	})
}

// measure returns the target's value in each run that has one, and the rows that it was held against.
func (t target) measure(all results) (values sample, rivals []string) {
	for _, run := range all.groupBy(func(r Result) string { return r.Run }) {
		own := t.of.in(run).values(t.of.key)
		if len(own) == 0 {
			continue
		}
		if t.against == nil {
			values = append(values, own...)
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
		// A ratio is negative if the rival's p99 is: it fired early, and the two cannot be compared.
		wanted, met := "at most ", values.median() <= t.bound && values.median() >= 0
		if t.atLeast {
			wanted, met = "at least ", values.median() >= t.bound
		}
		lines = append(lines, []string{t.name, wanted + Number(t.bound), values.String(), strings.Join(rivals, ", "),
			fmt.Sprint(len(values)), map[bool]string{true: "yes", false: "**no**"}[met]})
	}
	return lines
}
