package alert

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/target"
	"github.com/delayd/delayd/internal/task"
)

const sendTries = 5

// Sender posts alerts to one URL, which it treats as a secret.
type Sender struct {
	url, format string
	key         []byte
	client      *http.Client
}

// NewSender checks the alert flags. The format is json, slack or dingtalk.
func NewSender(address, format, secret string) (*Sender, error) {
	if err := queue.CheckURL("--alert-url", address, "http", "https"); err != nil {
		return nil, err
	}
	s := &Sender{url: address, format: strings.ToLower(format), key: []byte(secret), client: &http.Client{
		Timeout:       10 * time.Second,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	var err error
	switch {
	case s.format != "json" && s.format != "slack" && s.format != "dingtalk":
		return nil, task.Invalid("--alert-format", "%s is unknown; use json, slack or dingtalk", task.Quote(format))
	case s.format != "dingtalk" && secret != "":
		if s.key, err = queue.SigningKey(secret); err != nil {
			return nil, task.Invalid("--alert-secret", "%v", err)
		}
	}
	return s, nil
}

// Send tries a few times, over about half a minute, with one Webhook-Id.
func (s *Sender) Send(ctx context.Context, alert Alert, now func() task.Millis) error {
	alert.Timestamp = now().String()
	body, err := json.Marshal(s.body(alert))
	if err != nil {
		return err
	}
	id := rand.Text()
	for try := 1; ; try++ {
		if err = s.post(ctx, id, body, now()); err == nil || try == sendTries {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(time.Second << try):
		}
	}
}

// slackEscaper keeps a receiver's error text from becoming a link or a mention.
var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func (s *Sender) body(alert Alert) any {
	switch s.format {
	case "slack":
		return map[string]any{"text": slackEscaper.Replace(alert.Text), "mrkdwn": false}
	case "dingtalk":
		return map[string]any{"msgtype": "text", "text": map[string]string{"content": alert.Text}}
	default:
		return alert
	}
}

func (s *Sender) post(ctx context.Context, id string, body []byte, now task.Millis) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, bytes.NewReader(body))
	if err != nil {
		return errors.New("the URL is not valid")
	}
	request.Header.Set("Content-Type", "application/json")
	s.sign(request, id, body, now)
	response, err := s.client.Do(request)
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10))
	// DingTalk answers 200 to a message that it refuses.
	var dingtalk struct{ Errcode int }
	if response.StatusCode/100 != 2 || s.format == "dingtalk" && json.Unmarshal(reply, &dingtalk) == nil && dingtalk.Errcode != 0 {
		return fmt.Errorf("HTTP %d: %s", response.StatusCode, task.Excerpt(string(reply)))
	}
	return nil
}

func (s *Sender) sign(request *http.Request, id string, body []byte, now task.Millis) {
	request.Header.Set("Webhook-Id", id)
	request.Header.Set("Webhook-Timestamp", strconv.FormatInt(now.Time().Unix(), 10))
	switch {
	case len(s.key) == 0:
	case s.format == "dingtalk":
		mac := hmac.New(sha256.New, s.key)
		fmt.Fprintf(mac, "%d\n%s", now, s.key)
		query := request.URL.Query()
		query.Set("timestamp", strconv.FormatInt(int64(now), 10))
		query.Set("sign", base64.StdEncoding.EncodeToString(mac.Sum(nil)))
		request.URL.RawQuery = query.Encode()
	default:
		request.Header.Set("Webhook-Signature", target.Sign([][]byte{s.key}, id, now.Time().Unix(), body))
	}
}
