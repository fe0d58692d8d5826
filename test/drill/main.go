// Drill runs three delayd nodes under load and seeded faults, and checks the
// promises against all that happened. See docs/reliability.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/delayd/delayd/internal/testenv/throwaway"
	"github.com/delayd/delayd/test/drill/rig"
	"github.com/delayd/delayd/test/drill/workload"
)

type options struct {
	program  string
	app      string
	seed     uint64
	duration time.Duration
	rate     int
	every    time.Duration
}

func (o options) tasks() int { return int(o.duration.Seconds() * float64(o.rate)) }

func (o options) onPostgres() bool { return o.app == "postgres" }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	var err error
	if args := os.Args[1:]; len(args) > 2 && args[0] == workload.WorkCommand {
		err = workload.Work(ctx, args[1], args[2:])
	} else {
		err = run(ctx)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "drill:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	var o options
	known := append([]string{"wheel", "zset", "dlx", "dbpoll", "heap", "expiry"}, rig.Clusters()...)
	list := flag.String("backend", "wheel", "one or more, with commas between, of "+strings.Join(known, ", "))
	soaking := flag.Bool("soak", false, "inject no faults, and judge whether the use of resources stays flat")
	flag.StringVar(&o.app, "app", "mysql", "the application's database: mysql, which it shares with the store, or postgres")
	flag.Uint64Var(&o.seed, "seed", rand.Uint64N(1e6), "decides each task's script and the order of the faults")
	flag.DurationVar(&o.duration, "duration", time.Minute, "of the load on each backend; outages add to it")
	flag.IntVar(&o.rate, "rate", 50, "tasks a second")
	flag.DurationVar(&o.every, "fault-every", 2*time.Second, "the time from one fault of a storm to the next")
	flag.Parse()

	setups := strings.FieldsFunc(strings.ToLower(*list), func(c rune) bool { return c == ',' || c == ' ' })
	unknown := slices.ContainsFunc(setups, func(s string) bool { return !slices.Contains(known, s) })
	switch {
	case unknown || len(setups) == 0:
		return fmt.Errorf("BACKEND is %q; give one or more of %s", *list, strings.Join(known, ", "))
	case o.app != "mysql" && !o.onPostgres():
		return fmt.Errorf("APP is %q; give mysql or postgres", o.app)
	case o.duration < shortestDrill:
		return fmt.Errorf("DURATION is %s; give at least %s", o.duration, shortestDrill)
	case *soaking && o.duration < shortestSoak:
		return fmt.Errorf("DURATION is %s; give a soak at least %s", o.duration, shortestSoak)
	case o.rate < 20:
		return fmt.Errorf("RATE is %d; give at least 20", o.rate)
	case o.every < 100*time.Millisecond:
		return fmt.Errorf("FAULT_EVERY is %s; give at least 100ms", o.every)
	}
	if o.program, err = throwaway.Build("./cmd/delayd", "-tags=drill"); err != nil {
		return err
	}

	target, perform := "drill", drill
	if *soaking {
		target, perform = "soak", soak
	}
	var results []result
	for _, setup := range setups {
		fmt.Printf("%s: seed %d, %d tasks at %d a second\n", setup, o.seed, o.tasks(), o.rate)
		r, dir, failure := staged(ctx, setup, o, perform)
		if r != nil {
			results = append(results, *r)
		}
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("%s failed: %w\n  history and logs: %s\n  to repeat: make %s BACKEND=%s APP=%s SEED=%d DURATION=%s RATE=%d FAULT_EVERY=%s",
				setup, failure, dir, target, setup, o.app, o.seed, o.duration, o.rate, o.every))
		}
		if ctx.Err() != nil {
			break
		}
	}
	printTotals(results)
	return err
}
