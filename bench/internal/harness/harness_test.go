package harness

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/bench/internal/report"
)

// hasty breaks its promise: it calls back as soon as it is given a task.
type hasty struct {
	System
	callback string
}

func (h *hasty) Start(_ context.Context, callback string) error { h.callback = callback; return nil }
func (h *hasty) Stop() error                                    { return nil }
func (h *hasty) Close()                                         {}
func (h *hasty) Pids() map[string][]int                         { return map[string][]int{} }

func (h *hasty) Schedule(_ context.Context, t Task) error {
	_, err := http.Post(h.callback, "application/json", bytes.NewReader(t.Payload))
	return err
}

func TestABrokenPromiseFailsTheRun(t *testing.T) {
	for name, c := range map[string]struct {
		delayd    *delaydConfig
		run       func(context.Context, *trial) error
		why, json string
	}{
		"a peer that loses a task fails": {nil, func(_ context.Context, t *trial) error {
			t.owed(t.farOff().Due)
			return nil
		}, "1 lost", `"lost":1`},
		"an early peer is only counted": {nil, func(ctx context.Context, t *trial) error {
			return t.system.Schedule(ctx, t.farOff())
		}, "", `"early":1`},
		"an early delayd fails": {&delaydConfig{}, func(ctx context.Context, t *trial) error {
			return t.system.Schedule(ctx, t.farOff())
		}, "1 early", `"early":1`},
		"a repeating delayd fails": {&delaydConfig{}, func(ctx context.Context, t *trial) error {
			task := t.owed(time.Unix(1, 0))
			return errors.Join(t.system.Schedule(ctx, task), t.system.Schedule(ctx, task))
		}, "0 early, 1 repeated", `"repeated":1`},
	} {
		t.Run(name, func(t *testing.T) {
			b := &benchmark{
				options:   &options{runs: 1, out: t.TempDir(), listen: "127.0.0.1"},
				rows:      []Row{{Name: "hasty", delayd: c.delayd, Open: func([]string) (System, error) { return &hasty{}, nil }}},
				workloads: []workload{{name: "one", run: c.run}},
				sites:     map[siteKey]*site{},
			}
			assert.Equal(t, c.why != "", b.run(t.Context()) != nil)
			saved, err := os.ReadFile(filepath.Join(b.out, report.ResultsFile))
			require.NoError(t, err)
			assert.Contains(t, string(saved), c.json)
			assert.Contains(t, string(saved), c.why)
		})
	}
}

func TestChoosingRows(t *testing.T) {
	choose := func(args ...string) (map[string]int, error) {
		o, err := parseOptions(args)
		require.NoError(t, err)
		rows, err := o.chooseRows(append(delaydRows(), Row{Name: "peer"}, Row{Name: "best", Tuned: true}), nil)
		waiting := map[string]int{}
		for _, row := range rows {
			waiting[row.Name] = row.waiting
		}
		return waiting, err
	}
	rows, err := choose("-rows", "wheel, wheel+10m@b,tuned+100k", "-flags", "b:--poll-interval 1s")
	require.NoError(t, err)
	assert.Equal(t, map[string]int{"wheel": 0, "wheel+10m@b": 10_000_000, "best+100k": 100_000}, rows)
	_, err = choose("-rows", "weel")
	assert.ErrorContains(t, err, `"weel" is unknown`)
	_, err = choose("-rows", "wheel@b")
	assert.ErrorContains(t, err, `nothing defines the variant "b"`)
}
