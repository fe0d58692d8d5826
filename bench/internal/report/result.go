// Package report keeps the results of trials, and turns them into tables and charts.
package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// The files in a report's folder, beside the charts.
const (
	ResultsFile  = "results.jsonl"
	MarkdownFile = "report.md"
)

// The names of a result's values.
const (
	Tasks         = "tasks"
	Rate          = "per_second"
	AcceptRate    = "accepted_per_second"
	Seconds       = "seconds"
	FirstCallback = "first_callback_ms"
	FirstQueues   = "first_queues_seconds"
	LastQueues    = "last_queues_seconds"
	Scrape        = "scrape_ms"
	Change        = "change_ms"
	P50           = "p50_ms"
	P99           = "p99_ms"
	Max           = "max_ms"
	Early         = "early"
	Late          = "late"
	Lost          = "lost"
	Repeated      = "repeated"
	ByBackend     = "by_backend_percent"
	BySweep       = "by_sweep_percent"
	AllCPU        = "all_cpu_us_per_task"
	SQL           = "sql_per_task"
	ShardSQL      = "shard_sql_per_task"
	ShardRows     = "shard_rows_per_task"
	IdleSQL       = "sql_per_second"

	// These are followed by a role: service, store, backend or generator.
	CPU    = "cpu_us_per_task_"
	Idle   = "cpu_percent_"
	Memory = "peak_mb_"
)

// Result is one workload, run once on one row.
type Result struct {
	Run           string             `json:"run"` // results of one run were measured side by side
	Row           string             `json:"row"`
	Workload      string             `json:"workload"`
	Values        map[string]float64 `json:"values"`
	Error         string             `json:"error,omitempty"`
	Peer          bool               `json:"peer"`
	Tuned         bool               `json:"tuned"`
	RowAbout      string             `json:"row_about"`
	WorkloadAbout string             `json:"workload_about"`
	Machine       string             `json:"machine"`
}

// String is the line of progress.
func (r Result) String() string {
	if r.Error != "" {
		return "FAILED: " + r.Error
	}
	var parts []string
	for _, c := range slices.Concat(outcomeColumns(), costColumns()) {
		if value, ok := r.Values[c.key]; ok && value != 0 && c.short != "" {
			parts = append(parts, fmt.Sprintf(c.short, Number(value)))
		}
	}
	return strings.Join(parts, " ")
}

// Append adds a result to a folder.
func Append(dir string, r Result) error {
	file, err := os.OpenFile(filepath.Join(dir, ResultsFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(r), file.Close())
}

type results []Result

func read(dir string) (all results, err error) {
	file, err := os.Open(filepath.Join(dir, ResultsFile))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	for decoder := json.NewDecoder(file); decoder.More(); {
		var r Result
		if err := decoder.Decode(&r); err != nil {
			return nil, fmt.Errorf("%s, result %d: %w", file.Name(), len(all)+1, err)
		}
		all = append(all, r)
	}
	return all, nil
}

func (all results) where(keep func(Result) bool) results {
	return slices.DeleteFunc(slices.Clone(all), func(r Result) bool { return !keep(r) })
}

// groupBy keeps the order in which the groups first appear.
func (all results) groupBy(key func(Result) string) (groups []results) {
	places := map[string]int{}
	for _, r := range all {
		i, ok := places[key(r)]
		if !ok {
			i, places[key(r)], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], r)
	}
	return groups
}

func byRow(r Result) string { return r.Row }

func (all results) values(key string) (found sample) {
	for _, r := range all {
		if value, ok := r.Values[key]; ok {
			found = append(found, value)
		}
	}
	return found
}

// sample is one figure from several runs.
type sample []float64

func (s sample) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// String gives the median and, in brackets, the range.
func (s sample) String() string {
	if len(s) == 0 {
		return ""
	}
	low, high := Number(slices.Min(s)), Number(slices.Max(s))
	if low == high {
		return low
	}
	return fmt.Sprintf("%s (%s–%s)", Number(s.median()), low, high)
}

// Number writes at least three digits of a value, with commas between thousands.
func Number(value float64) string {
	if value < 0 {
		return "-" + Number(-value)
	}
	if value < 100 {
		scale := 100.0
		if value >= 10 {
			scale = 10
		}
		return strconv.FormatFloat(math.Round(value*scale)/scale, 'f', -1, 64)
	}
	text := strconv.FormatFloat(value, 'f', 0, 64)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}
