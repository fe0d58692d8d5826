package dispatch

import "time"

// Concurrency returns how many of a queue's requests this node lets be in flight, or 0 if the queue is asleep or its breaker is open.
func (d *Dispatcher) Concurrency(queue string) int {
	c := d.courierOf(queue)
	if c == nil {
		return 0
	}
	if state := c.flow.State(time.Now()); !state.Open {
		return state.Concurrency
	}
	return 0
}
