package alert

import (
	"context"
	"fmt"

	"github.com/delayd/delayd/internal/store/catalog"
	"github.com/delayd/delayd/internal/task"
)

// addStreak tells that a queue is failing or has recovered. The mark is in the store, so all nodes make one alert.
func (a *Alerter) addStreak(ctx context.Context, t catalog.Trouble, m *message) error {
	var alert Alert
	var told task.Millis
	switch {
	case t.Told != 0 && t.Told != t.Since:
		alert = Alert{Type: "queue.recovered", Data: Data{Queue: t.Name}, Text: fmt.Sprintf("delayd: queue %s is no longer failing", t.Name)}
	case t.Told == 0 && t.Failing(a.store.Now()) && !t.Holding: // a hold has alerts of its own
		told = t.Since
		alert = Alert{Type: "queue.failing", Data: Data{Queue: t.Name, Error: t.Error},
			Text: fmt.Sprintf("delayd: attempts in queue %s are failing, and none has succeeded since %s, for example: %s", t.Name, t.Since, t.Error)}
	default:
		return nil
	}
	if mine, err := a.store.MoveToldStreak(ctx, t.Num, t.Told, told); !mine {
		return err
	}
	m.alerts = append(m.alerts, alert)
	m.untell = append(m.untell, func() error {
		_, err := a.store.MoveToldStreak(context.WithoutCancel(ctx), t.Num, told, t.Told)
		return err
	})
	return nil
}

// addExpiredHold ends a hold whose node stopped, if no other node has taken it over.
func (a *Alerter) addExpiredHold(ctx context.Context, t catalog.Trouble, m *message) error {
	// After a start, or an outage of the store, the couriers first get a pass's time to confirm their holds.
	if !t.Holding || !a.storeWasUp {
		return nil
	}
	ended, err := a.store.EndHold(ctx, t.Num, catalog.HoldExpiry)
	if ended {
		m.alerts = append(m.alerts, Alert{Type: "queue.hold_ended", Data: Data{Queue: t.Name},
			Text: fmt.Sprintf("delayd: queue %s is no longer holding its tasks", t.Name)})
	}
	return err
}
