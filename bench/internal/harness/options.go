package harness

import (
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/delayd/delayd/bench/internal/report"
)

type options struct {
	rows, workloads, out string
	runs, burst, overdue int
	orders, schedules    int
	duration, window     time.Duration
	randomIDs, profile   bool
	inWorker             bool
	list, reportOnly     bool

	binary, flags, env, storeOptions, mysqld byVariant

	addr, listen string
	tls          bool
}

// byVariant is a repeatable flag. "b:value" is for the rows that end in @b, and a plain value for all.
type byVariant map[string][]string

var variantPrefix = regexp.MustCompile(`(?s)^(?:([a-z0-9]+):)?(.*)$`)

func (v byVariant) set(text string) error {
	match := variantPrefix.FindStringSubmatch(text)
	v[match[1]] = append(v[match[1]], match[2])
	return nil
}

func (v byVariant) of(variant string) []string {
	if variant == "" {
		return v[""]
	}
	return slices.Concat(v[""], v[variant])
}

func (v byVariant) words(variant string) []string {
	return strings.Fields(strings.Join(v.of(variant), " "))
}

func parseOptions(args []string) (*options, error) {
	o := &options{binary: byVariant{}, flags: byVariant{}, env: byVariant{}, storeOptions: byVariant{}, mysqld: byVariant{}}
	f := flag.NewFlagSet("bench", flag.ExitOnError)
	f.BoolVar(&o.list, "list", false, "list the rows and workloads")
	f.StringVar(&o.rows, "rows", "all", "rows, or the groups all, backends, peers, tuned and vitess; add +100k or +1m for waiting tasks, and @name for a variant")
	f.StringVar(&o.workloads, "workloads", "accept,late-1000,drain", "workloads, or all; accept, late and beside each name all that start so")
	f.IntVar(&o.runs, "runs", 3, "how often to go through the rows")
	f.DurationVar(&o.duration, "duration", 3*time.Second, "how long to measure a rate of calls")
	f.DurationVar(&o.window, "window", 8*time.Second, "how long to measure lateness, idling or a backlog")
	f.IntVar(&o.burst, "burst", 100_000, "tasks in a drain; a fifth of it are cancelled in cancel")
	f.IntVar(&o.orders, "orders", 10_000, "orders in a sale")
	f.IntVar(&o.schedules, "schedules", 10_000, "queues in schedules-together and schedules-spread")
	f.IntVar(&o.overdue, "overdue", 1_000_000, "tasks in the backlog of overdue and beside")
	f.BoolVar(&o.randomIDs, "random-ids", false, "scatter the ids, as UUIDs would, instead of counting up")
	f.BoolVar(&o.inWorker, "in-worker", false, "end a task in the worker's own process, with no POST, in the rows that have a worker")
	f.StringVar(&o.out, "out", "bench/out", "folder for the report; results are added to those in it")
	f.BoolVar(&o.reportOnly, "report", false, "measure nothing, and write the report from the results in -out")
	f.BoolVar(&o.profile, "profile", false, "write a CPU profile of delayd for each trial into -out")
	f.Func("binary", "`[variant:]path` of a delayd to run instead of this checkout's", o.binary.set)
	f.Func("flags", "`[variant:]flags` to add to delayd serve", o.flags.set)
	f.Func("env", "`[variant:]NAME=value` to add to delayd's environment", o.env.set)
	f.Func("store-options", "`[variant:]name=value` to add to delayd's store URL", o.storeOptions.set)
	f.Func("mysqld", "`[variant:]options` to add to mysqld", o.mysqld.set)
	f.StringVar(&o.addr, "addr", "", "measure the deployment at these gRPC addresses instead of -rows, with the token in DELAYD_TOKEN")
	f.BoolVar(&o.tls, "tls", false, "reach -addr over TLS")
	f.StringVar(&o.listen, "listen", "127.0.0.1", "the IP address of this machine to which callbacks are sent")
	if err := f.Parse(args); err != nil {
		return nil, err
	}
	if f.NArg() > 0 {
		return nil, fmt.Errorf("%q is not a flag; put commas and no spaces between rows or workloads", f.Arg(0))
	}
	if min(o.runs, o.burst, o.orders, o.schedules, o.overdue) < 1 || min(o.duration, o.window) < 100*time.Millisecond {
		return nil, errors.New("-runs, -burst, -orders, -schedules and -overdue must be at least 1, and -duration and -window at least 100ms")
	}
	return o, nil
}

func items(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }

var rowSyntax = regexp.MustCompile(`^([a-z-]+)(?:\+(\d{1,8})([km]?))?(?:@([a-z0-9]+))?$`)

// chooseRows expands -rows. Build returns this checkout's delayd.
func (o *options) chooseRows(known []Row, build func() (string, error)) ([]Row, error) {
	if o.addr != "" {
		config := delaydConfig{addresses: items(o.addr), tls: o.tls}
		return []Row{{Name: "deployment", About: "a running deployment", delayd: &config,
			Open: func([]string) (System, error) { return openDelayd(config, nil) }}}, nil
	}
	var chosen []Row
	for _, item := range items(o.rows) {
		match := rowSyntax.FindStringSubmatch(item)
		if match == nil {
			return nil, fmt.Errorf("-rows: cannot read %q; write wheel, wheel+1m or wheel+1m@variant", item)
		}
		name, variant, before := match[1], match[4], len(chosen)
		waiting, _ := strconv.Atoi(match[2]) // 0 if there is none
		waiting *= map[string]int{"": 1, "k": 1e3, "m": 1e6}[match[3]]
		if variant != "" && len(slices.Concat(o.binary[variant], o.flags[variant], o.env[variant], o.storeOptions[variant], o.mysqld[variant])) == 0 {
			return nil, fmt.Errorf("-rows: nothing defines the variant %q; give, say, -binary %s:path", variant, variant)
		}
		for _, row := range known {
			if !row.is(name) {
				continue
			}
			row.Name, row.waiting = row.Name+item[len(name):], waiting
			if waiting > 0 {
				row.About += "; " + report.Number(float64(waiting)) + " far-off tasks wait"
			}
			chosen = append(chosen, o.configure(row, variant, build))
		}
		if len(chosen) == before {
			return nil, fmt.Errorf("-rows: %q is unknown; see -list (the peers are in the command in bench/peers)", name)
		}
	}
	return chosen, nil
}

// is reports whether name is that of the row, or of a group that it is in.
func (r Row) is(name string) bool {
	return name == r.Name || map[string]bool{
		"all":      r.delayd == nil || r.delayd.shards == 0,
		"vitess":   r.delayd != nil && r.delayd.shards > 0,
		"backends": r.delayd != nil && r.Name == r.delayd.backend,
		"peers":    r.delayd == nil,
		"tuned":    r.Tuned,
	}[name]
}

// configure applies a variant's flags to a row.
func (o *options) configure(row Row, variant string, build func() (string, error)) Row {
	mysqld, open := o.mysqld.words(variant), row.Open
	extras := mysqld
	if row.delayd != nil {
		config := *row.delayd
		config.flags, config.env, config.storeOptions = o.flags.words(variant), o.env.of(variant), strings.Join(o.storeOptions.of(variant), "&")
		for _, binary := range o.binary.of(variant) {
			config.binary = binary
		}
		extras = slices.Concat(mysqld, config.flags, config.env, o.storeOptions.of(variant))
		open = func(mysqld []string) (_ System, err error) {
			if config.binary == "" {
				config.binary, err = build()
			} else {
				config.binary, err = filepath.Abs(config.binary)
			}
			if err != nil {
				return nil, err
			}
			return openDelayd(config, mysqld)
		}
	}
	if len(extras) > 0 {
		row.About += "; with " + strings.Join(extras, " ")
	}
	row.Open = func([]string) (System, error) { return open(mysqld) }
	return row
}

func (o *options) chooseWorkloads() ([]workload, error) {
	var chosen []workload
	for _, name := range items(o.workloads) {
		exact := slices.ContainsFunc(workloads(), func(w workload) bool { return w.name == name })
		found := slices.DeleteFunc(workloads(), func(w workload) bool {
			return name != "all" && w.name != name && (exact || !strings.HasPrefix(w.name, name+"-"))
		})
		if len(found) == 0 {
			return nil, fmt.Errorf("-workloads: %q is unknown; see -list", name)
		}
		chosen = append(chosen, found...)
	}
	return chosen, nil
}
