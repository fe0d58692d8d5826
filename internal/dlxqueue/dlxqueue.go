// Package dlxqueue wakes tasks with RabbitMQ's message TTL and dead-lettering,
// and no plugin.
//
// A message expires only at the head of its queue, so each queue has one fixed
// TTL, and together they form a ladder. A hint goes to the longest level that
// fits. When it expires, the broker dead-letters it to one queue, where a node
// wakes it or sends it down again with the time that is left:
//
//	47 s:  30s ─► 10s ─► 5s ─► 2s ─► wake
//
// That time is read from the clock at each hop, so the hops' lags do not add up.
package dlxqueue

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/delayd/delayd/internal/backend"
	"github.com/delayd/delayd/internal/backend/mirror"
	"github.com/delayd/delayd/internal/loop"
	"github.com/delayd/delayd/internal/task"
)

const (
	// prefetch bounds the messages that a node holds unacknowledged.
	prefetch = 256
	// hopGap is the least time between sending hints down. In it, hints from
	// many messages gather to share a few.
	hopGap = 10 * time.Millisecond
)

// Backend is a backend.Backend on a ladder of RabbitMQ queues.
type Backend struct {
	*mirror.Mirror
	publisher *publisher
	consuming *loop.Tracker
}

// Open fails only for malformed urls: one amqp:// URL, or those of a cluster's nodes
// with commas between them. It declares the ladder whenever the broker answers.
func Open(source backend.DueSource, urls string, kind QueueType, log *slog.Logger) (*Backend, error) {
	nodes, err := parseAddresses(urls)
	if err != nil {
		return nil, err
	}
	p := &publisher{nodes: nodes, ladder: newLadder(source.Deployment(), kind), source: source}
	return &Backend{
		Mirror:    mirror.Start(source, p, log),
		publisher: p,
		consuming: loop.NewTracker(log, "consuming from RabbitMQ"),
	}, nil
}

// Disarm does nothing. The hint runs its course, and then its claim finds no task.
func (b *Backend) Disarm([]task.Hint) {}

// Run consumes expired messages until ctx ends.
func (b *Backend) Run(ctx context.Context, wake func([]task.Hint)) {
	select {
	case <-b.Tried(): // a healthy broker has the queues by then
	case <-ctx.Done():
		return
	}
	b.consuming.Persist(ctx, func() error { return b.consume(ctx, wake) })
}

// hop is a message whose due hints have been woken, and those that are left.
type hop struct {
	tag   uint64
	hints []task.Hint
}

// consume has a connection of its own, because an alarm blocks any that publishes.
func (b *Backend) consume(ctx context.Context, wake func([]task.Hint)) error {
	l, err := b.publisher.nodes.dial(ctx, "consumer")
	if err != nil {
		return err
	}
	defer l.close()
	var deliveries <-chan amqp.Delivery
	subscribing, cancel := context.WithTimeout(ctx, mirror.Timeout)
	defer cancel()
	if err := l.do(subscribing, func() (err error) {
		if err = l.channel.Qos(prefetch, 0, false); err == nil {
			deliveries, err = l.channel.Consume(b.publisher.ladder.expired, "", false, false, false, false, nil)
		}
		return err
	}); err != nil {
		return err
	}
	b.consuming.Record(nil)

	// Apart, so that no due hint waits for a confirm.
	hops := make(chan hop, prefetch)
	var sender sync.WaitGroup
	sender.Go(func() { b.sendDown(context.WithoutCancel(ctx), l, hops) })
	defer sender.Wait()
	defer close(hops)
	audit := time.NewTicker(auditInterval)
	defer audit.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-audit.C:
			if err := b.checkSubscription(ctx, l); err != nil {
				return err
			}
		case delivery, open := <-deliveries:
			if !open {
				return cmp.Or(l.err(), errors.New("the broker has closed the connection, or deleted the queue"))
			}
			due, early, junk := split(delivery.Body, b.publisher.source.Now())
			if junk {
				b.DropJunk(string(delivery.Body))
			}
			if len(due) > 0 {
				wake(due)
			}
			hops <- hop{delivery.DeliveryTag, early}
		}
	}
}

// checkSubscription is needed because a queue that is deleted by force does not cancel its consumers.
func (b *Backend) checkSubscription(ctx context.Context, consumer *link) error {
	ctx, cancel := context.WithTimeout(ctx, mirror.Timeout)
	defer cancel()
	return consumer.do(ctx, func() error {
		queue, err := consumer.channel.QueueDeclarePassive(b.publisher.ladder.expired, true, false, false, false, nil)
		if err == nil && queue.Consumers == 0 {
			return errors.New("the broker has dropped the subscription")
		}
		return err
	})
}

// split sorts a message's hints into those that are due and the rest, and says if it held anything else.
func split(body []byte, now task.Millis) (due, early []task.Hint, junk bool) {
	for line := range strings.SplitSeq(strings.TrimSuffix(string(body), "\n"), "\n") {
		switch h, ok := mirror.Parse(line); {
		case !ok:
			junk = true
		case h.At <= now:
			due = append(due, h)
		default:
			early = append(early, h)
		}
	}
	mirror.SortByTime(due)
	return due, early, junk
}

// sendDown publishes early hints again, and only then acknowledges the messages
// that they came in. If it cannot, it leaves them to a refill: a broker that is
// short of memory is helped by an acknowledgement, and not by a redelivery.
func (b *Backend) sendDown(ctx context.Context, consumer *link, hops <-chan hop) {
	for batch := range hops {
		gap := time.After(hopGap)
		for range len(hops) {
			next := <-hops
			batch = hop{next.tag, append(batch.hints, next.hints...)}
		}
		publishing, cancel := context.WithTimeout(ctx, mirror.Timeout)
		if err := b.publisher.Add(publishing, batch.hints); err != nil {
			b.Lost()
		}
		cancel()
		// A failure ends the deliveries, and consume reports it.
		_ = consumer.channel.Ack(batch.tag, true)
		<-gap
	}
}

// Err says why the broker cannot be published to or consumed from.
func (b *Backend) Err() error { return cmp.Or(b.Mirror.Err(), b.consuming.Err()) }

// Close publishes the last hints and disconnects.
func (b *Backend) Close() error {
	b.Mirror.Close()
	if l := b.publisher.link.Load(); l != nil {
		l.close()
	}
	return nil
}
