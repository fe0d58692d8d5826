package dlxqueue

import (
	"fmt"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/delayd/delayd/internal/task"
)

// QueueType is the kind of RabbitMQ queue that the ladder is built of.
type QueueType string

// The queue types. Quorum queues are replicated across a cluster.
const (
	Classic QueueType = "classic"
	Quorum  QueueType = "quorum"
)

const (
	// overshoot is how far past its time a hint may be sent. It ends the climb
	// down, and lets a round delay that is a moment old take a single hop.
	overshoot = 25 * time.Millisecond
	// purgeFrom is the shortest level that a refill empties. Copies in the
	// levels below are gone soon anyway, and their hints have no time to lose.
	purgeFrom = 30 * time.Second
)

// level is a queue whose messages all expire after ttl, and so in order.
type level struct {
	ttl   time.Duration
	queue string
}

// ladder names a deployment's queues.
type ladder struct {
	kind    QueueType
	levels  []level // shortest first
	expired string  // where every level dead-letters to
	refills string  // holds a token for each refill that has not finished
}

func newLadder(deployment string, kind QueueType) *ladder {
	// The type is in the name, because a queue cannot be declared again as another.
	prefix := fmt.Sprintf("delayd.%s.%s.", deployment, kind)
	l := &ladder{kind: kind, expired: prefix + "expired", refills: prefix + "refills"}
	add := func(unit time.Duration, counts ...int) {
		for _, count := range counts {
			ttl := time.Duration(count) * unit
			l.levels = append(l.levels, level{ttl, prefix + task.FormatDuration(ttl)})
		}
	}
	add(time.Millisecond, 25, 50, 100, 200, 500)
	add(time.Second, 1, 2, 5, 10, 30)
	add(time.Minute, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 20, 30)
	add(time.Hour, 1, 2, 6, 12, 24)
	return l
}

// route returns the level for a hint that has this long to go.
func (l *ladder) route(remaining time.Duration) level {
	if remaining > 0 {
		for _, lv := range slices.Backward(l.levels) {
			if lv.ttl <= remaining+overshoot {
				return lv
			}
		}
	}
	return level{queue: l.expired}
}

// queues returns the arguments of each queue, by name.
func (l *ladder) queues() map[string]amqp.Table {
	all := map[string]amqp.Table{
		l.expired: {"x-queue-type": string(l.kind)},
		l.refills: {"x-queue-type": string(l.kind)},
	}
	for _, lv := range l.levels {
		args := amqp.Table{
			"x-queue-type":  string(l.kind),
			"x-message-ttl": lv.ttl.Milliseconds(),
			// The default exchange routes by queue name, so there is no binding to lose.
			"x-dead-letter-exchange":    "",
			"x-dead-letter-routing-key": l.expired,
		}
		if l.kind == Quorum {
			args["x-dead-letter-strategy"] = "at-least-once"
			args["x-overflow"] = "reject-publish"
		}
		all[lv.queue] = args
	}
	return all
}
