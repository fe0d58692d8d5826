package alert

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/task"
)

func TestFormats(t *testing.T) {
	for _, c := range []struct{ format, secret, body, query string }{
		{"json", "", `{"type": "tasks.dead", "timestamp": "2027-01-15T08:00:00.000Z", "text": "<!channel> & co", "data": {"queue": "q", "count": 2}}`, "access_token=t"},
		{"Slack", "", `{"text": "&lt;!channel&gt; &amp; co", "mrkdwn": false}`, "access_token=t"},
		// printf '1800000000000\nSECabc' | openssl dgst -sha256 -hmac SECabc -binary | base64
		{"dingtalk", "SECabc", `{"msgtype": "text", "text": {"content": "<!channel> & co"}}`, "access_token=t&sign=s70k7%2FiqeFJrhlEAPSnI9WrGLqC5YHz9Hg5m2rQkeQk%3D&timestamp=1800000000000"},
	} {
		requests := 0
		robot := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			assert.JSONEq(t, c.body, string(body))
			assert.Equal(t, c.query, r.URL.RawQuery)
			requests++
		}))
		sender, err := NewSender(robot.URL+"?access_token=t", c.format, c.secret)
		require.NoError(t, err)
		alert := Alert{Type: "tasks.dead", Text: "<!channel> & co", Data: Data{Queue: "q", Count: 2}}
		require.NoError(t, sender.Send(t.Context(), alert, func() task.Millis { return 1_800_000_000_000 }))
		robot.Close()
		assert.Equal(t, 1, requests)
	}
}

func TestDingTalkRefusesWithA200(t *testing.T) {
	robot := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"errcode": 310000, "errmsg": "sign not match"}`)
	}))
	defer robot.Close()
	sender, err := NewSender(robot.URL, "dingtalk", "")
	require.NoError(t, err)
	assert.ErrorContains(t, sender.post(t.Context(), "id", nil, 1), "sign not match")
}

func TestARunOfTroublesIsOneAlert(t *testing.T) {
	const now task.Millis = 1_800_000_000_000
	ago := func(d time.Duration) task.Millis { return now.Add(-d) }
	assert.False(t, ripe(now, ago(time.Minute), ago(time.Second), 0), "it is still going on")
	assert.True(t, ripe(now, ago(time.Minute), ago(quietFor), 0), "it has ended")
	assert.True(t, ripe(now, ago(longestRun), now, 0), "it will not end")
	assert.False(t, ripe(now, ago(quietFor), ago(quietFor), ago(leastApart/2)), "the last alert was just now")
}
