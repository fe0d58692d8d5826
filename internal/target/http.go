package target

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http2"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/task/batch"
)

type httpTarget struct {
	envelope
	settings  queue.HTTPTarget
	secrets   *strings.Replacer
	transport *http.Transport
	fresh     *http.Transport // makes a connection for each request
}

func newHTTP(q *queue.Queue, e envelope, config *tls.Config) *httpTarget {
	h := &httpTarget{envelope: e, settings: *q.HTTP, secrets: queue.QueryMasker(q.HTTP.URL), transport: newTransport(q, config), fresh: newTransport(q, config)}
	h.fresh.DisableKeepAlives = true
	return h
}

func newTransport(q *queue.Queue, config *tls.Config) *http.Transport {
	return &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		DialContext:            (&net.Dialer{Timeout: q.Timeout}).DialContext,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 5 * time.Second},
		TLSClientConfig:        config.Clone(),
		TLSHandshakeTimeout:    q.Timeout,
		ForceAttemptHTTP2:      true,
		MaxIdleConnsPerHost:    q.MaxConcurrency,
		IdleConnTimeout:        30 * time.Second,
		MaxResponseHeaderBytes: replyLimit,
		DisableCompression:     true,
	}
}

func (h *httpTarget) Close() { h.transport.CloseIdleConnections() }

func (h *httpTarget) Deliver(ctx context.Context, a task.Attempt) task.Report {
	request, err := h.newRequest(ctx, a.Task.ContentType, a.Task.Payload)
	if err != nil {
		return failed("%v", err)
	}
	h.headers(a, request.Header.Set)
	// Under its canonical name this header makes the transport resend a request
	// on every idle connection in turn, outside the backoff and the history.
	request.Header["idempotency-key"] = request.Header["Idempotency-Key"]
	delete(request.Header, "Idempotency-Key")

	response, failure := h.send(request)
	if response == nil {
		return failure
	}
	defer response.Body.Close()
	body := readBody(response, replyLimit)
	report := judge(response, body, h.settings.SuccessWhen, a.Now)
	report.Status, report.Reply = response.StatusCode, body.excerpt(h.secrets)
	return report
}

func (h *httpTarget) DeliverBatch(ctx context.Context, attempts []task.Attempt) task.BatchReport {
	tasks, now := batch.Encode(attempts), attempts[0].Now
	request, err := h.newRequest(ctx, "application/json", tasks)
	if err != nil {
		return task.BatchReport{Rest: failed("%v", err)}
	}
	h.seal(batch.IDPrefix+rand.Text(), now, tasks, request.Header.Set)
	request.Header.Set(batch.Header, strconv.Itoa(len(attempts)))

	response, failure := h.send(request)
	if response == nil {
		return task.BatchReport{Rest: failure}
	}
	defer response.Body.Close()
	body := readBody(response, batchReplyLimit)
	report := judgeBatch(response, body, now)
	report.Rest.Reply = body.excerpt(h.secrets)
	return report
}

// newRequest returns a request with the queue's own headers.
func (h *httpTarget) newRequest(ctx context.Context, contentType string, body []byte) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, h.settings.URL, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("the queue's URL is not valid") // err would show it, and it may hold a secret
	}
	request.Header = make(http.Header, 12+len(h.settings.Headers))
	request.Header.Set("User-Agent", "delayd")
	if user := request.URL.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	for name, value := range h.settings.Headers {
		request.Header.Set(name, value)
	}
	request.Host = request.Header.Get("Host")
	request.Header.Set("Content-Type", contentType)
	return request, nil
}

// send returns the response, or else nil and why there is none. It never follows a redirect.
//
// A server may close an idle connection just as a request is written to it, so
// one that fails unanswered on a reused connection goes once more, on a new one.
func (h *httpTarget) send(request *http.Request) (*http.Response, task.Report) {
	ctx := request.Context()
	var sought, connected, mayBeUnseen atomic.Bool
	response, err := h.transport.RoundTrip(request.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn:              func(string) { sought.Store(true); mayBeUnseen.Store(false) },
		GotConn:              func(conn httptrace.GotConnInfo) { connected.Store(true); mayBeUnseen.Store(conn.Reused) },
		GotFirstResponseByte: func() { mayBeUnseen.Store(false) },
	})))
	_, wasReset := errors.AsType[http2.StreamError](err) // by a server that had read it
	if err != nil && ctx.Err() == nil && !wasReset && mayBeUnseen.Load() {
		again := request.Clone(ctx)
		again.Body, _ = request.GetBody() // of bytes in memory
		response, err = h.fresh.RoundTrip(again)
	}
	switch {
	case err == nil:
		return response, task.Report{}
	case sought.Load() && !connected.Load(), isTLSAlert(err):
		return nil, unreachable(err)
	default:
		return nil, unanswered(err)
	}
}

// isTLSAlert finds a handshake that failed late: in TLS 1.3, a client
// learns that its certificate was refused only when it reads the reply.
func isTLSAlert(err error) bool {
	e, ok := errors.AsType[*net.OpError](err)
	return ok && e.Op == "remote error"
}
