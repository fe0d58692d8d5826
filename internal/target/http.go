package target

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"golang.org/x/net/http2"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/task"
)

type httpTarget struct {
	envelope
	settings  queue.HTTPTarget
	transport *http.Transport
	fresh     *http.Transport // makes a connection for each request
}

func newHTTP(q *queue.Queue, config *tls.Config) *httpTarget {
	h := &httpTarget{envelope: newEnvelope(q), settings: *q.HTTP, transport: newTransport(q, config), fresh: newTransport(q, config)}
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
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, h.settings.URL, bytes.NewReader(a.Task.Payload))
	if err != nil {
		return failed("the queue's URL is not valid")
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
	request.Header.Set("Content-Type", a.Task.ContentType)
	h.headers(a, request.Header.Set)
	// Under its canonical name this header makes the transport resend a request
	// on every idle connection in turn, outside the backoff and the history.
	request.Header["idempotency-key"] = request.Header["Idempotency-Key"]
	delete(request.Header, "Idempotency-Key")

	response, err := h.send(request)
	if err != nil {
		return unreachable(err)
	}
	defer response.Body.Close()
	body := readBody(response)
	report := judge(response, body, h.settings.SuccessWhen, a.Now)
	report.Status, report.Reply = response.StatusCode, task.Excerpt(string(body.text))
	return report
}

// send never follows a redirect. A server may close an idle connection just as a request is
// written to it, so one that fails unanswered on a reused connection goes once more, on a new one.
func (h *httpTarget) send(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	var mayBeUnseen atomic.Bool
	response, err := h.transport.RoundTrip(request.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn:              func(string) { mayBeUnseen.Store(false) },
		GotConn:              func(conn httptrace.GotConnInfo) { mayBeUnseen.Store(conn.Reused) },
		GotFirstResponseByte: func() { mayBeUnseen.Store(false) },
	})))
	_, wasReset := errors.AsType[http2.StreamError](err) // by a server that had read it
	if err == nil || ctx.Err() != nil || wasReset || !mayBeUnseen.Load() {
		return response, err
	}
	again := request.Clone(ctx)
	again.Body, _ = request.GetBody() // of bytes in memory
	return h.fresh.RoundTrip(again)
}
