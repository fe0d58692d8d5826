// Package alert tells people when tasks die, a queue holds or keeps failing, or an outbox refuses rows.
package alert

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/loop"
	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/store/catalog"
	"github.com/delayd/delayd/internal/task"
)

// A run of troubles is one alert. It is sent when the run has been quiet for a
// moment, or has gone on for long, and never soon after the one before.
const (
	quietFor   = 10 * time.Second
	longestRun = 5 * time.Minute
	leastApart = time.Minute
	checkEvery = 2 * time.Second
	backlog    = 10_000
)

// Alert is one message. Its JSON is the body in the format "json".
type Alert struct {
	Type      string `json:"type"`
	Timestamp string `json:"timestamp"`
	Text      string `json:"text"`
	Data      Data   `json:"data"`
}

// Data holds the fields that apply to an alert's type.
type Data struct {
	Queue     string `json:"queue,omitempty"`
	Outbox    string `json:"outbox,omitempty"`
	Count     int64  `json:"count,omitempty"`
	ExampleID string `json:"example_id,omitempty"`
	Error     string `json:"error,omitempty"`
}

// Alerter groups alerts and sends them. Without a sender, it drops them.
type Alerter struct {
	sender *Sender
	store  *store.Store
	log    *slog.Logger

	storeWasUp bool // at the last pass; only Run touches it

	mu       sync.Mutex
	queued   []Alert
	refusals map[string]*refusals
}

type refusals struct {
	count             int64
	example           string
	first, last, told task.Millis
}

// New returns an Alerter that is yet to Run.
func New(sender *Sender, st *store.Store, log *slog.Logger) *Alerter {
	return &Alerter{sender: sender, store: st, log: log, refusals: map[string]*refusals{}}
}

// Hold tells that a queue has started or stopped holding.
func (a *Alerter) Hold(queue string, holding bool, reason string) {
	if holding {
		a.queue(Alert{Type: "queue.hold_started", Data: Data{Queue: queue, Error: reason},
			Text: fmt.Sprintf("delayd: queue %s is holding its tasks, because the target is unavailable: %s", queue, reason)})
	} else {
		a.queue(Alert{Type: "queue.hold_ended", Data: Data{Queue: queue},
			Text: fmt.Sprintf("delayd: the target of queue %s is back, and its tasks are being sent", queue)})
	}
}

// Refused tells of rows that an outbox has refused, with the error of one.
func (a *Alerter) Refused(outbox string, count int, example string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	r := a.refusals[outbox]
	if r == nil {
		r = &refusals{}
		a.refusals[outbox] = r
	}
	r.last = a.store.Now()
	if r.count == 0 {
		r.first, r.example = r.last, example
	}
	r.count += int64(count)
}

func (a *Alerter) queue(alert Alert) {
	if a.sender == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.queued) == backlog {
		a.log.Error("too many alerts are waiting; dropped one", "alert", alert.Text)
		return
	}
	a.queued = append(a.queued, alert)
}

// Run sends alerts until ctx ends.
func (a *Alerter) Run(ctx context.Context) {
	for a.sender != nil && loop.Sleep(ctx, checkEvery) {
		a.sendRipe(ctx)
	}
}

// message is alerts that are sent together.
type message struct {
	alerts []Alert
	untell []func() error // these hand its deaths and streaks back to the store, for another try
}

// sendRipe sends all that is ready, in one message if the format allows.
func (a *Alerter) sendRipe(ctx context.Context) {
	var m message
	added := func() {
		if !a.sender.merges() {
			a.send(ctx, &m)
		}
	}
	for _, alert := range a.takeQueued() {
		m.alerts = append(m.alerts, alert)
		added()
	}
	troubles, troublesErr := a.store.Troubles(ctx)
	queues, err := a.store.Roster(ctx)
	for _, t := range troubles {
		for _, add := range []func(context.Context, catalog.Trouble, *message) error{a.addExpiredHold, a.addStreak} {
			err = cmp.Or(err, add(ctx, t, &m))
			added()
		}
	}
	a.storeWasUp = troublesErr == nil && a.store.Err() == nil
	for _, q := range queues {
		if !q.Asleep || q.HasUntoldDeaths {
			err = cmp.Or(err, a.addDeaths(ctx, q.Queue, &m))
			added()
		}
	}
	loop.Warn(ctx, a.log, a.store, "looking for what to alert on failed", cmp.Or(troublesErr, err))
	a.send(ctx, &m)
}

// send empties m.
func (a *Alerter) send(ctx context.Context, m *message) {
	defer func() { *m = message{} }()
	if len(m.alerts) == 0 {
		return
	}
	err := a.sender.Send(ctx, m.alerts, a.store.Now)
	if err == nil {
		return
	}
	for _, alert := range m.alerts {
		a.log.Error("an alert could not be sent", "alert", alert.Text, "error", err)
	}
	for _, untell := range m.untell {
		if err := untell(); err != nil {
			a.log.Warn("an alert will not be tried again", "error", err)
		}
	}
}

// ripe does not wait for a time that a step of the clock has left in the future.
func ripe(now, first, last, told task.Millis) bool {
	return (now.Sub(last).Abs() >= quietFor || now.Sub(first).Abs() >= longestRun) && now.Sub(told).Abs() >= leastApart
}

// takeQueued returns the holds that are waiting, and the runs of refusals that are ripe.
func (a *Alerter) takeQueued() (alerts []Alert) {
	a.mu.Lock()
	defer a.mu.Unlock()
	alerts, a.queued = a.queued, nil
	for outbox, r := range a.refusals {
		if now := a.store.Now(); r.count > 0 && ripe(now, r.first, r.last, r.told) {
			alerts = append(alerts, Alert{Type: "outbox.rows_refused", Data: Data{Outbox: outbox, Count: r.count, Error: r.example},
				Text: fmt.Sprintf("delayd: outbox %s refused %s, for example: %s", outbox, plural(r.count, "row"), r.example)})
			*r = refusals{told: now}
		}
	}
	return alerts
}

// addDeaths counts in the store, so that all nodes' deaths make one alert and a restart loses none.
func (a *Alerter) addDeaths(ctx context.Context, q *queue.Queue, m *message) error {
	deaths, err := a.store.UntoldDeaths(ctx, q.Num)
	if err != nil || deaths.Count == 0 || !ripe(a.store.Now(), deaths.First, deaths.Last, deaths.Told) {
		return err
	}
	data := Data{Queue: q.Name, Count: deaths.Count, ExampleID: deaths.ExampleID}
	if example, err := a.store.Get(ctx, q.Name, deaths.ExampleID); err == nil {
		data.Error = example.LastError
	}
	if mine, err := a.store.MoveToldDeaths(ctx, q.Num, deaths.Told, deaths.Last); !mine {
		return err
	}
	text := fmt.Sprintf("delayd: %s went DEAD in queue %s, for example %s: %s", plural(deaths.Count, "task"), q.Name, data.ExampleID, data.Error)
	m.alerts = append(m.alerts, Alert{Type: "tasks.dead", Text: text, Data: data})
	m.untell = append(m.untell, func() error {
		_, err := a.store.MoveToldDeaths(context.WithoutCancel(ctx), q.Num, deaths.Last, deaths.Told)
		return err
	})
	return nil
}

func plural(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
