// Package target delivers attempts over HTTP, gRPC and AMQP.
package target

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/task"
)

// Factory makes the targets of a node's queues.
type Factory struct {
	// Roots are the authorities trusted for TLS; nil for the system's.
	Roots *x509.CertPool
	// Certificate returns what to show a receiver that asks for one; nil for none.
	Certificate func() *tls.Certificate
	// Resolver finds the addresses of gRPC receivers; nil for the system's.
	Resolver *net.Resolver
	// Log is told of a stored setting that is not used. It may be nil.
	Log *slog.Logger
	// RealTime dates signatures by the machine's clock, for a store whose clock has been moved.
	RealTime bool
}

// New returns a queue's target. It connects when it is first used.
func (f Factory) New(q *queue.Queue) task.Target {
	e := newEnvelope(q, f.RealTime)
	switch {
	case q.GRPC != nil:
		return newGRPC(q, e, f.tlsConfig(), f.Resolver)
	case q.AMQP != nil:
		// A queue that was stored with such an option keeps running.
		if err := q.AMQP.CheckTLSOptions(); err != nil && f.Log != nil {
			f.Log.Warn("a setting is ignored", "queue", q.Name, "error", err)
		}
		return newAMQP(q, e, f.tlsConfig())
	default:
		return newHTTP(q, e, f.tlsConfig())
	}
}

func (f Factory) tlsConfig() *tls.Config {
	config := &tls.Config{RootCAs: f.Roots}
	if f.Certificate != nil {
		config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
			if certificate := f.Certificate(); request.SupportsCertificate(certificate) == nil {
				return certificate, nil
			}
			// A receiver that wants another authority's may do with none, but would refuse this one.
			return &tls.Certificate{}, nil
		}
	}
	return config
}

// envelope is what every kind of target sends along with the payload.
type envelope struct {
	queue    string
	keys     [][]byte
	realTime bool
}

func newEnvelope(q *queue.Queue, realTime bool) envelope {
	e := envelope{queue: q.Name, realTime: realTime}
	for _, secret := range q.SigningSecrets {
		key, _ := queue.SigningKey(secret) // checked by PutQueue
		e.keys = append(e.keys, key)
	}
	return e
}

// timestamp returns the Unix time for a signature, given the store's time.
func (e envelope) timestamp(now task.Millis) int64 {
	if e.realTime {
		return time.Now().Unix()
	}
	return now.Time().Unix()
}

// seal calls set for the headers that any request has, given its id and its body.
func (e envelope) seal(id string, now task.Millis, body []byte, set func(name, value string)) {
	timestamp := e.timestamp(now)
	set("Webhook-Id", id)
	set("Webhook-Timestamp", strconv.FormatInt(timestamp, 10))
	if len(e.keys) > 0 {
		set("Webhook-Signature", Sign(e.keys, id, timestamp, body))
	}
	set("Delayd-Queue", e.queue)
}

// headers calls set for each header of one task's callback.
func (e envelope) headers(a task.Attempt, set func(name, value string)) {
	e.seal(a.Task.Key, a.Now, a.Task.Payload, set)
	set("Idempotency-Key", a.Task.Key)
	set("Delayd-Task-Id", a.Task.ID)
	set("Delayd-Attempt", strconv.Itoa(a.Task.Attempts))
	set("Delayd-Due-At", a.Task.DueAt.String())
	if a.Traceparent != "" {
		set("traceparent", a.Traceparent)
	}
}

// Sign returns a Standard Webhooks signature for each key, joined by spaces.
func Sign(keys [][]byte, id string, timestamp int64, body []byte) string {
	signatures := make([]string, len(keys))
	for i, key := range keys {
		mac := hmac.New(sha256.New, key)
		fmt.Fprintf(mac, "%s.%d.", id, timestamp)
		mac.Write(body)
		signatures[i] = "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
	}
	return strings.Join(signatures, " ")
}

// unanswered reports an attempt that got no reply. It leaves out the URL,
// which may hold a secret, and the local port, which differs every time.
func unanswered(err error) task.Report {
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err
	}
	if e, ok := errors.AsType[*net.OpError](err); ok {
		err = &net.OpError{Op: e.Op, Net: e.Net, Addr: e.Addr, Err: e.Err}
	}
	text := err.Error()
	if errors.Is(err, context.DeadlineExceeded) {
		text = "no reply within the queue's timeout"
	}
	return task.Report{Result: task.Failed, Unavailable: true, Error: task.Excerpt(text)}
}

// unreachable reports an attempt for which no connection was made.
func unreachable(err error) task.Report {
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("no connection within the queue's timeout")
	}
	report := unanswered(err)
	report.Unreachable = true
	return report
}

func failed(format string, args ...any) task.Report {
	return task.Report{Result: task.Failed, Error: task.Excerpt(fmt.Sprintf(format, args...))}
}
