package main

import (
	"context"
	"time"

	"github.com/delayd/delayd/test/drill/check"
	"github.com/delayd/delayd/test/drill/history"
	"github.com/delayd/delayd/test/drill/rig"
	"github.com/delayd/delayd/test/drill/workload"
)

const (
	// calm is how long the load runs with no excuse in force: at first, and between storms.
	calm = 10 * time.Second
	// stormFaults is enough for the first storm to deal the whole of any deck.
	stormFaults = 17
	// shortestDrill keeps the load up until the first storm.
	shortestDrill = 20 * time.Second
)

// programme is the order of a drill's faults. Storms of seeded faults alternate with lulls,
// in which the receiver's faults have the stage to themselves. The switchover comes
// first, and no storm straight after it, since a restart would mend a node that had not followed.
type programme struct {
	*rig.Injector
	workload *workload.Workload
	every    time.Duration // from one fault of a storm to the next
	wake     time.Duration // for which a healed fault is still an excuse
	loaded   <-chan struct{}
}

// play returns when the load has ended, and no fault is an excuse any more.
func (p *programme) play(ctx context.Context) (faults []history.Fault, err error) {
	wait(ctx, calm, nil)
	if !p.Failover() {
		switchover, err := p.SwitchOver(ctx)
		if err != nil {
			return nil, err
		}
		faults = append(faults, switchover)
		wait(ctx, 3*time.Second, nil) // for the guarded queue to catch up, at its max_rate, before a crowd joins it
	}
	badTasks := make(chan history.Fault, 1)
	go func() { badTasks <- p.workload.BadTasks(ctx) }()
	refusal, err := p.workload.RefuseConnections(ctx)
	if faults = append(faults, refusal, <-badTasks); err != nil {
		return faults, err
	}

	inLulls := []func(context.Context) history.Fault{p.workload.ReceiverOutage, p.workload.BadTasks}
	for round := 0; ; round++ {
		wait(ctx, 3*time.Second, nil) // for the tasks that a receiver's outage has held
		storm, err := p.storm(ctx)
		if faults = append(faults, storm...); err != nil {
			return faults, err
		}
		healed := time.Now()
		wait(ctx, check.Promised, nil) // for the tasks and the calls that the storm has kept waiting
		faults = append(faults, p.workload.Wave(ctx), inLulls[round%len(inLulls)](ctx))
		wait(ctx, p.wake-time.Since(healed), nil)
		if !wait(ctx, calm, p.loaded) || p.Failover() {
			return faults, nil
		}
	}
}

func (p *programme) storm(ctx context.Context) ([]history.Fault, error) {
	if p.Failover() {
		loss, err := p.LoseMember(ctx)
		return []history.Fault{loss}, err
	}
	return p.Storm(ctx, stormFaults, p.every, p.loaded)
}

// wait reports whether the whole of d passed.
func wait(ctx context.Context, d time.Duration, unless <-chan struct{}) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
	case <-unless:
	}
	return false
}
