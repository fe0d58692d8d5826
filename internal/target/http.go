package target

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/task"
)

// replyLimit is how much of a reply is read. A longer one costs only its connection.
const replyLimit = 64 << 10

type httpTarget struct {
	envelope
	settings  queue.HTTPTarget
	transport *http.Transport
}

func newHTTP(q *queue.Queue, roots *x509.CertPool) *httpTarget {
	return &httpTarget{envelope: newEnvelope(q), settings: *q.HTTP, transport: &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		DialContext:            (&net.Dialer{Timeout: q.Timeout}).DialContext,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 5 * time.Second},
		TLSClientConfig:        &tls.Config{RootCAs: roots},
		TLSHandshakeTimeout:    q.Timeout,
		ForceAttemptHTTP2:      true,
		MaxIdleConnsPerHost:    q.MaxConcurrency,
		IdleConnTimeout:        30 * time.Second,
		MaxResponseHeaderBytes: replyLimit,
		DisableCompression:     true,
	}}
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

	// The transport, unlike a client, never follows a redirect.
	response, err := h.transport.RoundTrip(request)
	if err != nil {
		return unreachable(err)
	}
	defer response.Body.Close()
	body, bodyErr := io.ReadAll(io.LimitReader(response.Body, replyLimit))
	report := judge(response, body, bodyErr, h.settings.SuccessWhen, a.Now)
	report.Status, report.Reply = response.StatusCode, task.Excerpt(string(body))
	return report
}
