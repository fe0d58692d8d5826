package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/delayd/delayd/test/drill/workload"
)

const (
	// A soak is samples, evenly spaced. Those before baselineFrom are its warm-up.
	samples      = 40
	baselineFrom = 8
	// Another client holds a transaction open from holdFrom until holdUntil.
	holdFrom, holdUntil = 16, 26
	settledFrom         = 32

	soakRetention = 20 * time.Second
	// shortestSoak makes the warm-up outlast the retention.
	shortestSoak = 3 * time.Minute
)

// gauge is something that must stay flat: no later period's median may pass the
// baseline's by more than a quarter, plus slack.
type gauge struct {
	name  string
	slack int
	// afterHold moves the baseline to the end of the transaction, during which InnoDB can reuse no space.
	afterHold bool
	values    []int
}

func newGauges() []*gauge {
	return []*gauge{
		{name: "memory MiB", slack: 8}, {name: "goroutines", slack: 50}, {name: "open files", slack: 30}, {name: "MySQL connections", slack: 10},
		{name: "rows"}, {name: "table MiB", slack: 4, afterHold: true}, {name: "p50 late ms", slack: 20}, {name: "p99 late ms", slack: 250},
	}
}

func (g *gauge) judge() error {
	median := func(from, to int) int { return slices.Sorted(slices.Values(g.values[from:to]))[(to-from)/2] }
	baseline, periods := median(baselineFrom, holdFrom), [][2]int{{(holdFrom + holdUntil) / 2, holdUntil}, {settledFrom, samples}}
	if g.afterHold {
		baseline, periods = g.values[holdUntil], [][2]int{{samples - 1, samples}}
	}
	for _, period := range periods {
		if got := median(period[0], period[1]); got > baseline+baseline/4+g.slack {
			return fmt.Errorf("%s rose from %d to %d", g.name, baseline, got)
		}
	}
	return nil
}

func soak(ctx context.Context, s stage) (*result, error) {
	w, stop, err := s.startWorkload(ctx, soakRetention)
	if err != nil {
		return nil, err
	}
	defer stop()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go w.Run(ctx, 2*s.tasks(), s.rate) // until it is cancelled

	gauges := newGauges()
	fmt.Printf("%8s", "time")
	for _, g := range gauges {
		fmt.Print("  ", g.name)
	}
	fmt.Println()
	var held *sql.Tx
	ticks := time.Tick(s.duration / samples)
	for i := range samples {
		note := ""
		switch i {
		case holdFrom:
			held, err = holdSnapshot(ctx, s.Store)
		case holdUntil:
			err = held.Commit() // fails if it did not stay open
		}
		if err != nil {
			return nil, err
		}
		if i >= holdFrom && i < holdUntil {
			note = "  transaction open"
		}
		select {
		case <-ctx.Done():
		case <-ticks:
		}
		values, err := sample(ctx, s, w)
		if err != nil {
			return nil, err
		}
		fmt.Printf("%8s", (s.duration / samples * time.Duration(i+1)).Round(time.Second))
		for n, g := range gauges {
			g.values = append(g.values, values[n])
			fmt.Printf("  %*d", len(g.name), values[n])
		}
		fmt.Println(note)
	}
	for _, g := range gauges {
		verdict, rise := "flat ", g.judge()
		if err = errors.Join(err, rise); rise != nil {
			verdict = "FAIL "
		}
		fmt.Println(" ", verdict, g.name)
	}
	return nil, err
}

// holdSnapshot keeps InnoDB from purging whatever is changed or deleted from now on.
func holdSnapshot(ctx context.Context, store *sql.DB) (*sql.Tx, error) {
	tx, err := store.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead})
	if err != nil {
		return nil, err
	}
	return tx, tx.QueryRowContext(ctx, "SELECT COUNT(*) FROM delayd_tasks").Scan(new(int))
}

// sample returns a value for each of newGauges. For what nodes use, it is the largest.
func sample(ctx context.Context, s stage, w *workload.Workload) ([]int, error) {
	var memory, goroutines, files, connections, rows, bytes int
	for _, n := range s.Nodes {
		u, err := n.Usage(time.Minute)
		if err != nil {
			return nil, err
		}
		memory, goroutines, files = max(memory, u.Resident), max(goroutines, u.Goroutines), max(files, u.Files)
	}
	err := s.Store.QueryRowContext(ctx, `SELECT (SELECT COUNT(*) FROM information_schema.processlist WHERE db = 'delayd'),
		(SELECT file_size FROM information_schema.innodb_tablespaces WHERE name = 'delayd/delayd_tasks'),
		(SELECT COUNT(*)`+w.Checked()+")").Scan(&connections, &bytes, &rows)
	if err != nil {
		return nil, err
	}
	var lateness []time.Duration
	for _, t := range w.Take() {
		for _, callback := range t.Callbacks {
			if callback.Attempt == 1 {
				lateness = append(lateness, callback.At.Sub(callback.DueAt))
			}
		}
	}
	if len(lateness) == 0 {
		return nil, errors.New("no callback has come since the last sample")
	}
	slices.Sort(lateness)
	return []int{memory >> 20, goroutines, files, connections, rows, bytes >> 20,
		int(quantile(lateness, .5).Milliseconds()), int(quantile(lateness, .99).Milliseconds())}, w.CancelDead(ctx)
}
