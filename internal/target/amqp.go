package target

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/task"
)

// maxChannels stays well under a broker's limit for one connection.
const maxChannels = 128

// amqpTarget publishes over one connection. Each attempt has a channel to
// itself, so that a returned message or a channel error is plainly its own.
type amqpTarget struct {
	envelope
	settings queue.AMQPTarget
	tls      *tls.Config

	turns chan struct{}  // one for each attempt that holds a channel
	link  chan *amqpLink // a lock that can be given up on; it holds nil at first
}

type amqpLink struct {
	*amqp.Connection
	socket net.Conn
	cut    atomic.Bool
	alarm  atomic.Pointer[amqp.Blocking] // the broker's latest word on blocking it
	idle   chan *amqpChannel
}

type amqpChannel struct {
	*amqp.Channel
	returned chan amqp.Return
	closed   chan *amqp.Error
}

func newAMQP(q *queue.Queue, e envelope, config *tls.Config) *amqpTarget {
	// Dialling reports a bad URL. To RabbitMQ's own clients, "disable" is no name.
	if uri, err := amqp.ParseURI(q.AMQP.URL); err == nil && uri.ServerName != "disable" {
		config.ServerName = uri.ServerName
	}
	t := &amqpTarget{
		envelope: e, settings: *q.AMQP, tls: config,
		turns: make(chan struct{}, maxChannels), link: make(chan *amqpLink, 1),
	}
	t.link <- nil
	return t
}

func (t *amqpTarget) Close() {
	link := <-t.link
	if link != nil {
		// A blocked broker would never answer the goodbye.
		defer time.AfterFunc(time.Second, link.sever).Stop()
		link.Close()
	}
	t.link <- nil
}

func (t *amqpTarget) Deliver(ctx context.Context, a task.Attempt) task.Report {
	select {
	case t.turns <- struct{}{}:
		defer func() { <-t.turns }()
	case <-ctx.Done():
		return unanswered(ctx.Err())
	}
	var report task.Report
	link, err := t.connect(ctx)
	if err == nil {
		// A broker that is short of memory or disk stops reading, and only closing the socket ends the write.
		defer context.AfterFunc(ctx, link.sever)()
		report, err = t.publish(ctx, link, a)
	}
	switch {
	case err == nil:
		return report
	case link != nil:
		return unanswered(cmp.Or(link.blocked(), ctx.Err(), err))
	default:
		return unreachable(cmp.Or(ctx.Err(), err))
	}
}

// publish returns the broker's answer, or an error if the connection failed first.
func (t *amqpTarget) publish(ctx context.Context, link *amqpLink, a task.Attempt) (task.Report, error) {
	channel, err := link.channel()
	if err != nil {
		return task.Report{}, err
	}
	headers := amqp.Table{"Content-Type": a.Task.ContentType}
	t.headers(a, func(name, value string) { headers[name] = value })
	const mandatory, immediate = true, false
	confirmation, err := channel.PublishWithDeferredConfirm(t.settings.Exchange, t.settings.RoutingKey, mandatory, immediate, amqp.Publishing{
		MessageId: a.Task.Key, DeliveryMode: amqp.Persistent, Timestamp: a.Now.Time(),
		ContentType: a.Task.ContentType, Headers: headers, Body: a.Task.Payload,
	})
	if err != nil {
		link.sever() // half a frame may have been written
		return task.Report{}, err
	}
	acknowledged, err := confirmation.WaitContext(ctx)
	if err != nil {
		link.sever()
		return task.Report{}, err
	}

	// An unroutable message is confirmed too, but its return comes first.
	report := task.Report{Result: task.Accepted}
	switch {
	case len(channel.returned) > 0:
		<-channel.returned
		report = failed("unroutable: no queue is bound to exchange %q for routing key %q", t.settings.Exchange, t.settings.RoutingKey)
	case acknowledged:
	case channel.IsClosed():
		return judgeClose(<-channel.closed)
	default:
		report = failed("the broker did not take the message; its queue may be full or down")
		report.Unavailable = true
	}
	link.idle <- channel
	return report, nil
}

// judgeClose tells a broker's complaint about a message, such as a missing exchange, from a lost connection.
func judgeClose(reason *amqp.Error) (task.Report, error) {
	switch {
	case reason == nil:
		return task.Report{}, amqp.ErrClosed
	case reason.Server && reason.Recover:
		return failed("AMQP %d %s", reason.Code, reason.Reason), nil
	default:
		return task.Report{}, errors.New("the connection to the broker was lost")
	}
}

// connect returns the connection, dialling if it is not open.
func (t *amqpTarget) connect(ctx context.Context) (*amqpLink, error) {
	var link *amqpLink
	select {
	case link = <-t.link:
		defer func() { t.link <- link }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if link != nil && !link.cut.Load() && !link.IsClosed() {
		return link, nil
	}

	next, stop := &amqpLink{idle: make(chan *amqpChannel, maxChannels)}, func() bool { return true }
	var err error
	next.Connection, err = amqp.DialConfig(t.settings.URL, amqp.Config{
		TLSClientConfig: t.tls.Clone(),
		Properties:      amqp.Table{"connection_name": "delayd " + t.queue},
		Dial: func(network, address string) (_ net.Conn, err error) {
			if next.socket, err = new(net.Dialer).DialContext(ctx, network, address); err == nil {
				stop = context.AfterFunc(ctx, next.sever) // during the handshake
			}
			return next.socket, err
		},
	})
	stop()
	if err != nil {
		if next.socket != nil {
			next.sever()
		}
		return nil, err
	}
	link = next
	go next.watchAlarms(next.NotifyBlocked(make(chan amqp.Blocking, 1)))
	return link, nil
}

// watchAlarms returns when the connection ends.
func (l *amqpLink) watchAlarms(alarms <-chan amqp.Blocking) {
	for alarm := range alarms {
		l.alarm.Store(&alarm)
	}
}

// blocked names the alarm for which the broker has stopped reading, or is nil.
func (l *amqpLink) blocked() error {
	if alarm := l.alarm.Load(); alarm != nil && alarm.Active {
		return fmt.Errorf("an alarm has the broker blocking publishers: %s", alarm.Reason)
	}
	return nil
}

// sever ends the connection and every wait on it.
func (l *amqpLink) sever() {
	l.cut.Store(true)
	l.socket.Close()
}

// channel returns an idle channel in confirm mode, or a new one.
func (l *amqpLink) channel() (*amqpChannel, error) {
	select {
	case channel := <-l.idle:
		if !channel.IsClosed() {
			return channel, nil
		}
	default:
	}
	channel, err := l.Channel()
	if err != nil {
		return nil, err
	}
	return &amqpChannel{
		Channel: channel, returned: channel.NotifyReturn(make(chan amqp.Return, 1)), closed: channel.NotifyClose(make(chan *amqp.Error, 1)),
	}, channel.Confirm(false)
}
