package alert

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/loop"
	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/target"
	"github.com/delayd/delayd/internal/task"
)

const sendTries = 5

// Sender posts alerts to one URL, which it treats as a secret.
type Sender struct {
	url    string
	chat   *chat // nil for the format json
	key    []byte
	client *http.Client
}

// NewSender checks the alert flags.
func NewSender(address, format, secret string) (*Sender, error) {
	if err := queue.CheckURL("--alert-url", address, "http", "https"); err != nil {
		return nil, err
	}
	name, secret := strings.ToLower(strings.TrimSpace(format)), strings.TrimSpace(secret)
	s := &Sender{url: address, chat: chats[name], key: []byte(secret), client: &http.Client{
		Timeout:       10 * time.Second,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	switch {
	case s.chat == nil && name != "json":
		return nil, task.Invalid("--alert-format", "%s is unknown; use %s", task.Quote(format), Formats)
	case secret == "" || s.chatSigns():
		return s, nil
	case name == "wecom":
		return nil, task.Invalid("--alert-secret", "a WeCom robot has none, besides the key in its URL; leave it out")
	}
	key, err := queue.SigningKey(secret)
	if err != nil {
		return nil, task.Invalid("--alert-secret", "%v", err)
	}
	s.key = key
	return s, nil
}

func (s *Sender) chatSigns() bool { return s.chat != nil && s.chat.sign != nil }

// merges reports whether Send takes more than one alert.
func (s *Sender) merges() bool { return s.chat != nil }

// Send posts alerts as one message. It tries a few times, within about a minute, with
// one Webhook-Id, and returns only when the service is ready for another request.
func (s *Sender) Send(ctx context.Context, alerts []Alert, now func() task.Millis) error {
	alert, id := alerts[0], rand.Text()
	alert.Timestamp = now().String()
	var gap time.Duration
	if s.chat != nil {
		alert.Text, gap = s.chat.merge(alerts), s.chat.gap
	}
	for try := 1; ; try++ {
		err := s.post(ctx, id, alert, now())
		if err == nil || try == sendTries {
			loop.Sleep(ctx, gap)
			return err
		}
		if !loop.Sleep(ctx, max(gap, time.Second<<try)) {
			return err
		}
	}
}

func (s *Sender) post(ctx context.Context, id string, alert Alert, now task.Millis) error {
	request, err := s.request(ctx, id, alert, now)
	if err != nil {
		return errors.New("the URL is not valid")
	}
	response, err := s.client.Do(request)
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10))
	if response.StatusCode/100 != 2 || s.chat != nil && s.chat.refuses(reply) {
		return fmt.Errorf("HTTP %d: %s", response.StatusCode, task.Excerpt(string(reply)))
	}
	return nil
}

func (s *Sender) request(ctx context.Context, id string, alert Alert, now task.Millis) (*http.Request, error) {
	address, err := url.Parse(s.url)
	if err != nil {
		return nil, err
	}
	var message any = alert
	if s.chat != nil {
		fields := s.chat.body(alert.Text)
		if len(s.key) > 0 && s.chatSigns() {
			query := address.Query()
			s.chat.sign(s.key, now, fields, query)
			address.RawQuery = query.Encode()
		}
		message = fields
	}
	body, _ := json.Marshal(message) // it holds only text and numbers
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Webhook-Id", id)
	request.Header.Set("Webhook-Timestamp", strconv.FormatInt(now.Time().Unix(), 10))
	if len(s.key) > 0 && !s.chatSigns() {
		request.Header.Set("Webhook-Signature", target.Sign([][]byte{s.key}, id, now.Time().Unix(), body))
	}
	return request, nil
}
