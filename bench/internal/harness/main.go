package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/delayd/delayd/bench/internal/report"
	"github.com/delayd/delayd/internal/testenv/throwaway"
)

// Main runs the benchmark's command line, with delayd's rows and these peers.
func Main(peers []Row) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	var err error
	rows := append(delaydRows(), peers...)
	if args := os.Args[1:]; len(args) == 4 && args[0] == workCommand {
		err = work(ctx, rows, args[1], args[2], args[3])
	} else {
		debug.SetGCPercent(400) // the generator's CPU is taken from the system under test
		err = run(ctx, args, rows)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, known []Row) error {
	o, err := parseOptions(args)
	if err != nil {
		return err
	}
	if o.list {
		for _, row := range known {
			fmt.Printf("row       %-17s %s\n", row.Name, row.About)
		}
		for _, w := range workloads() {
			fmt.Printf("workload  %-17s %s\n", w.name, w.about)
		}
		return nil
	}
	if !o.reportOnly {
		b := &benchmark{options: o, sites: map[siteKey]*site{}}
		if err = b.plan(known); err != nil {
			return err
		}
		err = b.run(ctx)
	}
	if writeErr := report.Write(o.out); writeErr != nil {
		return errors.Join(err, writeErr)
	}
	fmt.Println("the report is in", filepath.Join(o.out, report.MarkdownFile))
	return err
}

// benchmark is one invocation.
type benchmark struct {
	*options
	rows      []Row
	workloads []workload
	sites     map[siteKey]*site
}

// siteKey keeps the backlog's database apart from the row's other one.
type siteKey struct {
	row     string
	backlog bool
}

func (b *benchmark) plan(known []Row) (err error) {
	build := sync.OnceValues(func() (string, error) {
		if b.profile {
			return throwaway.Build("./cmd/delayd", "-tags=profile")
		}
		return throwaway.Build("./cmd/delayd")
	})
	if b.rows, err = b.chooseRows(known, build); err != nil {
		return err
	}
	if b.workloads, err = b.chooseWorkloads(); err != nil {
		return err
	}
	if b.trials() == 0 {
		return errors.New("none of these workloads applies to these rows; see -list")
	}
	return os.MkdirAll(b.out, 0o755)
}

func (b *benchmark) trials() (count int) {
	for _, row := range b.rows {
		for _, w := range b.workloads {
			if w.appliesTo(row) {
				count += b.runs
			}
		}
	}
	return count
}

// run goes through the rows once in each run, forwards and backwards in turn,
// so that a machine whose speed drifts favours none. A failed trial does not stop the others.
func (b *benchmark) run(ctx context.Context) error {
	defer b.closeSites(func(siteKey, *site) bool { return true })
	began, done, failed := time.Now(), 0, 0
	for run := 1; run <= b.runs; run++ {
		for _, row := range b.rows {
			for _, w := range b.workloads {
				if !w.appliesTo(row) {
					continue
				}
				done++
				fmt.Printf("%3d/%d %4.0fs  %-18s %-16s ", done, b.trials(), time.Since(began).Seconds(), row.Name, w.name)
				result := b.try(ctx, row, w, fmt.Sprintf("%s.%d", began.UTC().Format("20060102T150405"), run))
				if ctx.Err() != nil {
					return errors.New("interrupted")
				}
				fmt.Println(result)
				if err := report.Append(b.out, result); err != nil {
					return err
				}
				if result.Error != "" {
					failed++
				}
			}
			// What took long to fill is kept for the next run.
			b.closeSites(func(key siteKey, s *site) bool { return !key.backlog && s.row.waiting <= 100_000 })
		}
		slices.Reverse(b.rows)
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d trials failed", failed, done)
	}
	return nil
}

func (b *benchmark) try(ctx context.Context, row Row, w workload, run string) report.Result {
	result := report.Result{
		Run: run, Row: row.Name, RowAbout: row.About, Peer: row.delayd == nil, Tuned: row.Tuned, Workload: w.name, WorkloadAbout: w.about,
		Machine: fmt.Sprintf("%s/%s, %d cores, %s", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version()),
	}
	key := siteKey{row.Name, w.needs == needsBacklog}
	if key.backlog {
		result.WorkloadAbout += " (" + report.Number(float64(b.overdue)) + " overdue)"
	}
	if b.randomIDs {
		result.Row, result.RowAbout = row.Name+"/random-ids", row.About+"; ids are scattered"
	}
	if b.inWorker && row.Work != nil {
		result.Row, result.RowAbout = result.Row+"/in-worker", result.RowAbout+"; the handler is in the worker"
	}
	if b.sites[key] == nil {
		system, err := row.Open(nil)
		if err != nil {
			result.Error = err.Error()
			return result
		}
		b.sites[key] = &site{row: row, system: system}
	}
	t := &trial{site: b.sites[key], options: b.options, name: row.Name + "_" + w.name + "_" + run}
	if err := t.run(ctx, w); err != nil {
		result.Error = err.Error()
		b.closeSites(func(k siteKey, _ *site) bool { return k == key }) // it may still owe tasks
	}
	result.Values = t.values
	return result
}

func (b *benchmark) closeSites(which func(siteKey, *site) bool) {
	for key, s := range b.sites {
		if which(key, s) {
			s.system.Close()
			delete(b.sites, key)
		}
	}
}
