package main

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/delayd/delayd/test/drill/history"
	"github.com/delayd/delayd/test/drill/rig"
	"github.com/delayd/delayd/test/drill/workload"
)

// stage is a running rig, and a folder that is kept after a failure.
type stage struct {
	*rig.Rig
	options
	setup, dir string
	began      history.Time // before the servers were started
}

func staged(ctx context.Context, setup string, o options, perform func(context.Context, stage) (*result, error)) (_ *result, dir string, err error) {
	if dir, err = os.MkdirTemp("", "delayd-drill-"+setup+"-"); err != nil {
		return nil, "", err
	}
	began := history.Now()
	r, err := rig.Start(ctx, setup, o.program, dir, o.onPostgres(), workload.Schema(o.onPostgres()))
	if err != nil {
		return nil, dir, err
	}
	defer r.Close()
	outcome, err := perform(ctx, stage{r, o, setup, dir, began})
	if err != nil {
		return outcome, dir, errors.Join(err, r.SaveLogs())
	}
	return outcome, "", os.RemoveAll(dir)
}

// startWorkload also returns the function that stops the nodes, and then it.
func (s stage) startWorkload(ctx context.Context, retention time.Duration) (*workload.Workload, func(), error) {
	config := workload.Config{Seed: s.seed, DB: s.App, Postgres: s.onPostgres(), Store: s.Store, Retention: retention, Rate: s.rate}
	for _, n := range s.Nodes {
		config.Nodes = append(config.Nodes, n.GRPCAddr)
	}
	w, err := workload.Start(ctx, config)
	return w, func() {
		for _, n := range s.Nodes {
			n.Kill()
		}
		w.Close()
	}, err
}

func since(t history.Time) time.Duration { return history.Now().Sub(t).Round(time.Second) }
