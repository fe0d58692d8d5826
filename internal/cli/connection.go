package cli

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/protobuf/proto"

	"github.com/delayd/delayd/internal/api/apijson"
	"github.com/delayd/delayd/internal/conn/pemfile"
	"github.com/delayd/delayd/internal/task"
)

const (
	maxReply = 64 << 20
	portHint = "give --server the address of delayd's --http-addr (port 7080 by default), not that of its gRPC port"
	// unreachable is the reason of a call that got no answer from delayd.
	unreachable task.Reason = "UNREACHABLE"
)

// connection calls the REST API.
type connection struct {
	flags                         *pflag.FlagSet
	server, token                 string
	caCert, clientCert, clientKey string
	timeout                       time.Duration

	base   string
	client *http.Client
	ahead  atomic.Int64 // the nanoseconds by which the server's clock is ahead of this one, as of its latest reply
}

func (c *connection) addFlags() {
	c.flags = pflag.NewFlagSet("connection", pflag.ContinueOnError)
	c.flags.StringVar(&c.server, "server", "http://127.0.0.1:7080", "the `URL` of delayd's HTTP listener [DELAYD_SERVER]")
	c.flags.StringVar(&c.token, "token", "", "the bearer `TOKEN` [DELAYD_TOKEN]")
	c.flags.StringVar(&c.caCert, "ca-cert", "", "trust the authority in this PEM `FILE` [DELAYD_CA_CERT]")
	c.flags.StringVar(&c.clientCert, "client-cert", "", "present the certificate in this PEM `FILE` [DELAYD_CLIENT_CERT]")
	c.flags.StringVar(&c.clientKey, "client-key", "", "the PEM `FILE` of its key [DELAYD_CLIENT_KEY]")
	c.flags.DurationVar(&c.timeout, "request-timeout", time.Minute, "how long to wait for each reply [DELAYD_REQUEST_TIMEOUT]")
}

func (c *connection) connect() error {
	address, wantsTLS := strings.TrimSpace(c.server), c.caCert != "" || c.clientCert != ""
	if !strings.Contains(address, "://") {
		if wantsTLS {
			address = "https://" + address
		} else {
			address = "http://" + address
		}
	}
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery+u.Fragment != "":
		return errors.New("--server: must be an http:// or https:// URL with no password or query, as in http://127.0.0.1:7080")
	case wantsTLS && u.Scheme == "http":
		return fmt.Errorf("--server: %s would not use the certificates that were given; use https://%s", address, u.Host)
	}
	config, err := c.tlsConfig()
	if err != nil {
		return err
	}
	c.base = strings.TrimRight(address, "/")
	c.client = &http.Client{
		Timeout:   c.timeout,
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config},
		// Following one would turn a POST into a GET.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return nil
}

func (c *connection) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{}
	if c.caCert != "" {
		config.RootCAs = x509.NewCertPool()
		if err := pemfile.AddAuthorities(config.RootCAs, c.caCert); err != nil {
			return nil, fmt.Errorf("--ca-cert: %w", err)
		}
	}
	if (c.clientCert == "") != (c.clientKey == "") {
		return nil, errors.New("--client-cert and --client-key go together; give both")
	}
	if c.clientCert != "" {
		pair, err := pemfile.KeyPair(c.clientCert, c.clientKey)
		if err != nil {
			return nil, fmt.Errorf("--client-cert, --client-key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// queuePath returns the route of a queue, or of something in it. Its parts have been checked as names.
func queuePath(parts ...string) string {
	// A bare colon in an id would start a verb.
	return "/v1/queues/" + strings.ReplaceAll(strings.Join(parts, "/"), ":", "%3A")
}

func (c *connection) get(ctx context.Context, path string, reply proto.Message) error {
	return c.call(ctx, http.MethodGet, path, nil, reply)
}

func (c *connection) post(ctx context.Context, path string, request, reply proto.Message) error {
	return c.call(ctx, http.MethodPost, path, request, reply)
}

// call makes one request. The server's refusal comes back as a *task.Error.
func (c *connection) call(ctx context.Context, method, path string, request, reply proto.Message) error {
	_, err := c.exchange(ctx, method, path, request, reply)
	return err
}

// exchange is call, and also returns the reply's fields that this program does not know.
func (c *connection) exchange(ctx context.Context, method, path string, request, reply proto.Message) (unknown []string, err error) {
	var body []byte
	if request != nil {
		if body, err = apijson.Marshal(request); err != nil {
			return nil, err
		}
	}
	r, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	r.Header.Set("Content-Type", "application/json")
	if token := strings.TrimSpace(c.token); token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	defer func() {
		if isPassing(task.ReasonOf(err)) {
			c.client.CloseIdleConnections() // the address may lead to other nodes too
		}
	}()
	began := time.Now()
	response, err := c.client.Do(r)
	if err != nil {
		return nil, c.explain(err, time.Since(began))
	}
	defer response.Body.Close()
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		// The header is in whole seconds, and was written at some time during the call.
		c.ahead.Store(int64(max(time.Until(date), 0) + min(date.Add(time.Second).Sub(began), 0)))
	}
	if body, err = io.ReadAll(io.LimitReader(response.Body, maxReply)); err != nil {
		return nil, c.explain(err, time.Since(began))
	}
	if response.StatusCode != http.StatusOK || !json.Valid(body) {
		return nil, c.refusal(response.Status, body)
	}
	if unknown, err = apijson.UnmarshalReply(body, reply); err != nil {
		return nil, fmt.Errorf("%s took the request, but its reply is not understood (%v); use the server's version of delayd", c.base, err.Error())
	}
	return unknown, nil
}

// now returns the time by the server's clock, which `delayd dev` may have moved.
func (c *connection) now() time.Time { return time.Now().Add(time.Duration(c.ahead.Load())) }

func (c *connection) refusal(status string, body []byte) error {
	var reply struct {
		Message string
		Details []struct{ Reason task.Reason }
	}
	switch err := json.Unmarshal(body, &reply); {
	case bytes.Contains(body, []byte("HTTP request to an HTTPS server")):
		return fmt.Errorf("%s expects TLS; start --server with https://", c.base)
	case err != nil || len(reply.Details) == 0:
		return task.Refuse(unreachable, "%s answered %s, but not as delayd does; %s", c.base, status, portHint)
	case reply.Details[0].Reason == task.Unauthenticated && strings.Contains(reply.Message, "certificate"):
		reply.Message += " (the command line takes it as --client-cert and --client-key)"
	case reply.Details[0].Reason == task.Unauthenticated:
		reply.Message += " (the command line takes it as --token or DELAYD_TOKEN)"
	}
	return task.Refuse(reply.Details[0].Reason, "%s", reply.Message)
}

// explain turns a failed exchange into its likely cause and the mend.
func (c *connection) explain(err error, waited time.Duration) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	op, _ := errors.AsType[*net.OpError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	var mend string
	switch {
	case errors.Is(err, context.Canceled):
		return errors.New("interrupted; a request that was on its way may still take effect")
	case op != nil && op.Op == "dial":
		err, mend = op.Err, "start it with `delayd serve`, or give its address as --server or DELAYD_SERVER"
	case errors.Is(err, context.DeadlineExceeded):
		err, mend = fmt.Errorf("no reply in %s", min(waited, c.timeout).Round(time.Millisecond)), "the request may still take effect, and --request-timeout waits longer"
	case errors.Is(err, http.ErrSchemeMismatch):
		mend = "start --server with http://"
	case untrusted:
		mend = "use a host name that its certificate lists, and give its authority as --ca-cert"
	case op != nil && op.Op == "remote error":
		mend = "if it asks for a client certificate, give one that it trusts as --client-cert and --client-key"
	case notTLS || strings.Contains(err.Error(), "malformed HTTP"):
		err, mend = errors.New("it speaks another protocol"), portHint
	default:
		mend = "check that it is still running, and " + portHint
	}
	return task.Refuse(unreachable, "cannot reach delayd at %s: %v; %s", c.base, err, mend)
}
