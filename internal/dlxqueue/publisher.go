package dlxqueue

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/delayd/delayd/internal/backend"
	"github.com/delayd/delayd/internal/backend/mirror"
	"github.com/delayd/delayd/internal/task"
)

const (
	// auditInterval is how often the broker is asked whether every queue is still there.
	auditInterval = 3 * time.Second
	// messageSize is where a message is ended, and another begun.
	messageSize = 32 << 10
)

// publisher is the mirror.Server: it declares the ladder and puts hints on it.
type publisher struct {
	nodes  addresses
	ladder *ladder
	source backend.DueSource
	link   atomic.Pointer[link] // nil until the broker has first answered

	// Only the mirror's refill loop uses these.
	control *amqp.Channel
	audited time.Time
	token   uint64 // the delivery tag of the refill token that this node holds, or 0
}

// connect replaces the link with a new one, on which the ladder has been declared.
func (p *publisher) connect(ctx context.Context) error {
	l, err := p.nodes.dial(ctx, "publisher")
	if err != nil {
		return err
	}
	// Declaring is slow on a cluster, so each queue has its own time limit.
	// Those that were declared stay, which lets a later try get further.
	for name, args := range p.ladder.queues() {
		declaring, cancel := context.WithTimeout(ctx, 2*mirror.Timeout)
		err := l.do(declaring, func() error {
			_, err := l.channel.QueueDeclare(name, true, false, false, false, args)
			return err
		})
		cancel()
		if err != nil {
			return fmt.Errorf("cannot declare the queue %s: %w", name, err)
		}
	}
	return l.do(ctx, func() (err error) {
		if err = l.channel.Confirm(false); err != nil {
			return err
		}
		if p.control, err = l.conn.Channel(); err != nil {
			return err
		}
		go cutOnReturn(l, l.channel.NotifyReturn(make(chan amqp.Return, 1)))
		p.audited, p.token = time.Now(), 0
		p.link.Store(l)
		return nil
	})
}

// cutOnReturn notices a message that found no queue, which the broker still confirms.
func cutOnReturn(l *link, returns <-chan amqp.Return) {
	for returned := range returns {
		l.cut(fmt.Errorf("the queue %s is missing", returned.RoutingKey))
	}
}

// Add publishes each hint to the level that suits it. Hints that go to the same
// level share a message, a line each, since the broker's work is per message.
func (p *publisher) Add(ctx context.Context, hints []task.Hint) error {
	now := p.source.Now()
	var messages []*message
	open := map[string]*message{}
	for _, h := range hints {
		queue := p.ladder.route(h.At.Sub(now)).queue
		m := open[queue]
		if m == nil || len(m.body) >= messageSize {
			m = &message{queue: queue}
			open[queue], messages = m, append(messages, m)
		}
		m.body = append(append(m.body, mirror.Format(h)...), '\n')
	}
	return p.publish(ctx, messages...)
}

type message struct {
	queue string
	body  []byte
}

// publish returns once the broker has confirmed every message.
func (p *publisher) publish(ctx context.Context, messages ...*message) error {
	l := p.link.Load()
	if l == nil {
		return mirror.ErrNotReached
	}
	return l.do(ctx, func() (err error) {
		confirms := make([]*amqp.DeferredConfirmation, len(messages))
		for i, m := range messages {
			content := amqp.Publishing{ContentType: "text/plain", DeliveryMode: amqp.Persistent, Body: m.body}
			if confirms[i], err = l.channel.PublishWithDeferredConfirm("", m.queue, true, false, content); err != nil {
				return err
			}
		}
		for _, confirm := range confirms {
			if !confirm.Wait() {
				return errors.New("the broker did not confirm a message")
			}
		}
		return nil
	})
}

// Remove does nothing: a message cannot be taken from the middle of a queue.
func (p *publisher) Remove(context.Context, []task.Hint) error { return nil }

// Check connects, at first and after any failure, and then counts hints as lost.
func (p *publisher) Check(ctx context.Context) (lost bool, err error) {
	l := p.link.Load()
	if l == nil {
		return true, p.connect(ctx)
	}
	if l.err() != nil || l.channel.IsClosed() {
		l.cut(amqp.ErrClosed)
		return true, p.connect(ctx)
	}
	if time.Since(p.audited) < auditInterval {
		return false, nil
	}
	p.audited = time.Now()
	err = l.do(ctx, func() error {
		for name := range p.ladder.queues() {
			queue, err := p.control.QueueDeclarePassive(name, true, false, false, false, nil)
			if err != nil {
				return err
			}
			lost = lost || name == p.ladder.refills && queue.Messages > 0
		}
		return nil
	})
	return lost, err
}

// BeginRefill empties the long levels, or each refill would add one more copy
// of every hint. First it takes out a token and leaves it unacknowledged: should
// this node die halfway, the broker puts the token back, for Check on the others to see.
func (p *publisher) BeginRefill(ctx context.Context) error {
	l := p.link.Load()
	return l.do(ctx, func() error {
		if _, err := p.control.QueuePurge(p.ladder.refills, false); err != nil {
			return err
		}
		if err := p.publish(ctx, &message{queue: p.ladder.refills}); err != nil {
			return err
		}
		token, ok, err := p.control.Get(p.ladder.refills, false)
		if err != nil {
			return err
		}
		if ok { // if not, a node that began at the same moment has it
			p.token = token.DeliveryTag
		}
		for _, lv := range p.ladder.levels {
			if lv.ttl < purgeFrom {
				continue
			}
			if _, err := p.control.QueuePurge(lv.queue, false); err != nil {
				return err
			}
		}
		return nil
	})
}

// EndRefill gives up the token, with those of this node's refills that failed.
func (p *publisher) EndRefill(ctx context.Context) error {
	token := p.token
	p.token = 0
	if token == 0 {
		return nil
	}
	return p.link.Load().do(ctx, func() error { return p.control.Ack(token, true) })
}
