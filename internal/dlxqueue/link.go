package dlxqueue

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/delayd/delayd/internal/conn/pemfile"
	"github.com/delayd/delayd/internal/conn/serverurl"
)

const (
	dialTimeout = 2 * time.Second
	// loginTimeout outlasts the 3 s for which the broker sits on a wrong password.
	loginTimeout = 10 * time.Second
)

// addresses are the nodes of one broker.
type addresses []*url.URL

// A comma separates URLs only before a scheme: a password may hold one too.
var separator = regexp.MustCompile(`(?i)\s*,\s*(amqps?://)`)

func parseAddresses(list string) (addresses, error) {
	var all addresses
	for text := range strings.SplitSeq(separator.ReplaceAllString(strings.TrimSpace(list), "\n$1"), "\n") {
		u, err := serverurl.Parse(text, "amqp", "amqps")
		if err != nil {
			return nil, err
		}
		if _, err := amqp.ParseURI(u.String()); err != nil {
			return nil, err
		}
		all = append(all, u)
	}
	return all, nil
}

// dial connects to any node that answers.
func (a addresses) dial(ctx context.Context, purpose string) (*link, error) {
	var failures []string
	for _, i := range rand.Perm(len(a)) {
		l, err := dialNode(ctx, a[i], purpose)
		if err == nil {
			return l, nil
		}
		failures = append(failures, fmt.Sprintf("cannot use the RabbitMQ at %s: %v", a[i].Host, err))
	}
	return nil, errors.New(strings.Join(failures, "; ") + "; check that it is running, and the URL in --amqp")
}

// link is one connection, and a channel on it. After any failure it is cut,
// and a new one takes its place.
type link struct {
	conn    *amqp.Connection
	channel *amqp.Channel
	socket  net.Conn

	mu      sync.Mutex
	cause   error  // why it was cut
	blocked string // the alarm for which the broker has stopped reading from it
}

func dialNode(ctx context.Context, node *url.URL, purpose string) (*link, error) {
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	uri, err := amqp.ParseURI(node.String())
	if err != nil {
		return nil, err
	}
	security, err := tlsConfig(uri)
	if err != nil {
		return nil, err
	}
	l := &link{}
	dialer := net.Dialer{Timeout: dialTimeout}
	if l.socket, err = dialer.DialContext(ctx, "tcp", net.JoinHostPort(uri.Host, fmt.Sprint(uri.Port))); err != nil {
		return nil, err
	}
	return l, l.do(ctx, func() (err error) {
		config := amqp.Config{
			Dial:            func(string, string) (net.Conn, error) { return l.socket, nil },
			Properties:      amqp.NewConnectionProperties(),
			TLSClientConfig: security,
		}
		config.Properties.SetClientConnectionName("delayd " + purpose)
		if l.conn, err = amqp.DialConfig(node.String(), config); err != nil {
			return err
		}
		go l.watchAlarms(l.conn.NotifyBlocked(make(chan amqp.Blocking, 1)))
		l.channel, err = l.conn.Channel()
		return err
	})
}

// tlsConfig reads the files that a URL's options name. Each connection reads them afresh.
func tlsConfig(uri amqp.URI) (*tls.Config, error) {
	if uri.Scheme != "amqps" {
		return nil, nil
	}
	config := &tls.Config{ServerName: uri.ServerName}
	if uri.CACertFile != "" {
		config.RootCAs = x509.NewCertPool()
		if err := pemfile.AddAuthorities(config.RootCAs, uri.CACertFile); err != nil {
			return nil, fmt.Errorf("cacertfile: %w", err)
		}
	}
	if uri.CertFile != "" && uri.KeyFile != "" {
		pair, err := pemfile.KeyPair(uri.CertFile, uri.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("certfile and keyfile: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func (l *link) watchAlarms(alarms <-chan amqp.Blocking) {
	for alarm := range alarms {
		l.mu.Lock()
		l.blocked = alarm.Reason
		l.mu.Unlock()
	}
}

// do makes calls on the link, and cuts it if they fail or outlast ctx. Nothing
// but closing the socket interrupts a write to a broker that is not reading.
func (l *link) do(ctx context.Context, calls func() error) error {
	defer context.AfterFunc(ctx, func() { l.cut(ctx.Err()) })()
	if err := calls(); err != nil {
		l.cut(err)
		return l.err()
	}
	return nil
}

func (l *link) cut(cause error) {
	l.mu.Lock()
	if l.blocked != "" {
		cause = fmt.Errorf("the broker is blocking publishers: %s", l.blocked)
	}
	l.cause = cmp.Or(l.cause, cause)
	l.mu.Unlock()
	_ = l.socket.Close()
}

// err says why the link was cut, or is nil.
func (l *link) err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.cause
}

// close says goodbye, if the broker is quick to answer.
func (l *link) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = l.do(ctx, l.conn.Close)
	l.cut(amqp.ErrClosed)
}
