package alert

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/task"
)

// robot stands in for the network, so that a test's clock can be synctest's.
type robot func(request *http.Request, body string) (reply string)

func (r robot) RoundTrip(request *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(request.Body)
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(r(request, string(body))))}, err
}

func (r robot) send(t *testing.T, format, secret string, alerts ...Alert) error {
	sender, err := NewSender("http://robot.test?access_token=t", format, secret)
	require.NoError(t, err)
	sender.client.Transport = r
	return sender.Send(t.Context(), alerts, func() task.Millis { return 1_800_000_000_000 })
}

func TestFormats(t *testing.T) {
	for _, c := range []struct{ format, secret, body, query, reply string }{
		{"json", "", `{"type": "tasks.dead", "timestamp": "2027-01-15T08:00:00.000Z", "text": "<!channel> & co", "data": {"queue": "q", "count": 2}}`, "", `{"code": 200}`},
		{"Slack", "", `{"text": "&lt;!channel&gt; &amp; co", "mrkdwn": false}`, "", "ok"},
		// printf '1800000000000\nSECabc' | openssl dgst -sha256 -hmac SECabc -binary | base64
		{"dingtalk", "SECabc", `{"msgtype": "text", "text": {"content": "<!channel> & co"}}`,
			"&sign=s70k7%2FiqeFJrhlEAPSnI9WrGLqC5YHz9Hg5m2rQkeQk%3D&timestamp=1800000000000", `{"errcode": 0, "errmsg": "ok"}`},
		// printf '' | openssl dgst -sha256 -hmac "$(printf '1800000000\nSECabc')" -binary | base64
		{"feishu", "SECabc\n", `{"msg_type": "text", "content": {"text": "‹!channel› & co"}, "timestamp": "1800000000", "sign": "C9CS4U/7ctJ0Ea5EnmeM3Y1YFHOLBBtiJqM0dqsRJpU="}`,
			"", `{"code": 0, "data": {}, "msg": "success"}`},
		{"feishu", "", `{"msg_type": "text", "content": {"text": "‹!channel› & co"}}`, "", `{"StatusCode":0,"StatusMessage":"success"}`},
		{"wecom", "", `{"msgtype": "text", "text": {"content": "‹!channel› & co"}}`, "", `{"errcode": 0, "errmsg": "ok"}`},
	} {
		synctest.Test(t, func(t *testing.T) {
			requests := 0
			require.NoError(t, robot(func(r *http.Request, body string) string {
				assert.JSONEq(t, c.body, body)
				assert.Equal(t, "access_token=t"+c.query, r.URL.RawQuery)
				requests++
				return c.reply
			}).send(t, c.format, c.secret, Alert{Type: "tasks.dead", Text: "<!channel> & co", Data: Data{Queue: "q", Count: 2}}))
			assert.Equal(t, 1, requests)
		})
	}
	_, err := NewSender("http://robot.test", "wecom", "secret")
	assert.ErrorContains(t, err, "--alert-secret: a WeCom robot has none")
}

func TestARefusalInA200IsAFailureAndEveryTryKeepsTheGap(t *testing.T) {
	for _, c := range []struct{ format, reply string }{
		{"dingtalk", `{"errcode": 310000, "errmsg": "sign not match"}`},
		{"dingtalk", `{"status": 1111, "wait": 5, "punish": "deny"}`},
		{"dingtalk", `<html>too fast</html>`},
		{"wecom", `{"errcode": 45009, "errmsg": "api freq out of limit"}`},
		{"feishu", `{"code": 9499, "StatusCode": 0}`},
		{"feishu", `{"code": 19024, "msg": "Key Words Not Found"}`},
	} {
		synctest.Test(t, func(t *testing.T) {
			var last time.Time
			r := robot(func(*http.Request, string) string {
				assert.GreaterOrEqual(t, time.Since(last), robotGap)
				last = time.Now()
				return c.reply
			})
			assert.ErrorContains(t, r.send(t, c.format, "", Alert{}), c.reply)
			for _, c.reply = range []string{`{"errcode": 0, "code": 0}`, "ok", "{}"} {
				assert.NoError(t, r.send(t, c.format, "", Alert{}))
			}
		})
	}
}

func TestAnyNumberOfAlertsFitsOneMessage(t *testing.T) {
	var alerts []Alert
	for _, kind := range []string{"queue.hold_started", "queue.hold_ended", "queue.failing", "queue.recovered", "outbox.rows_refused", "tasks.dead"} {
		for i := range 500 {
			alerts = append(alerts, Alert{Type: kind, Text: strings.Repeat("库存<", 2000), Data: Data{Queue: fmt.Sprint("q", i)}})
		}
	}
	text := chats["wecom"].merge(alerts)
	assert.LessOrEqual(t, len(text), 2048)
	assert.True(t, utf8.ValidString(text))
	assert.Contains(t, text, "\nand 499 more of queue.hold_started: q1, q2, ")
	assert.Contains(t, text, "\nand 500 more of tasks.dead: q0, q1, ")
	assert.Equal(t, "one\ntwo", chats["wecom"].merge([]Alert{{Text: "one"}, {Text: "two"}}))
}

func TestARunOfTroublesIsOneAlert(t *testing.T) {
	const now task.Millis = 1_800_000_000_000
	ago := func(d time.Duration) task.Millis { return now.Add(-d) }
	assert.False(t, ripe(now, ago(time.Minute), ago(time.Second), 0), "it is still going on")
	assert.True(t, ripe(now, ago(time.Minute), ago(quietFor), 0), "it has ended")
	assert.True(t, ripe(now, ago(longestRun), now, 0), "it will not end")
	assert.False(t, ripe(now, ago(quietFor), ago(quietFor), ago(leastApart/2)), "the last alert was just now")
}
