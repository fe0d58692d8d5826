package alert

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/task"
)

// Formats names the values of --alert-format.
const Formats = "json, slack, dingtalk, feishu or wecom"

// robotGap lets five nodes share a robot that takes 20 messages a minute, as DingTalk's and WeCom's do.
const robotGap = 15 * time.Second

// chat is what a chat service wants of a message.
type chat struct {
	gap time.Duration // the least time between a node's requests
	// escaper keeps a receiver's error text from becoming a link or a mention.
	escaper *strings.Replacer
	body    func(text string) map[string]any
	// sign is the service's own way of signing, if it has one.
	sign func(secret []byte, now task.Millis, body map[string]any, query url.Values)
	// codeFields are where the reply, a 200 either way, has 0 for a message that was taken. The first that it has counts.
	codeFields []string
}

// noTags is for services that read tags in a text, but no entities.
var noTags = strings.NewReplacer("<", "‹", ">", "›")

var chats = map[string]*chat{
	"slack": {
		gap: time.Second, escaper: strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;"),
		body: func(text string) map[string]any { return map[string]any{"text": text, "mrkdwn": false} },
	},
	"dingtalk": {gap: robotGap, escaper: strings.NewReplacer(), body: textMessage, sign: signDingTalk, codeFields: []string{"errcode"}},
	"wecom":    {gap: robotGap, escaper: noTags, body: textMessage, codeFields: []string{"errcode"}},
	"feishu": {
		gap: robotGap, escaper: noTags, sign: signFeishu, codeFields: []string{"code", "StatusCode"},
		body: func(text string) map[string]any {
			return map[string]any{"msg_type": "text", "content": map[string]string{"text": text}}
		},
	},
}

func textMessage(text string) map[string]any {
	return map[string]any{"msgtype": "text", "text": map[string]string{"content": text}}
}

func signDingTalk(secret []byte, now task.Millis, _ map[string]any, query url.Values) {
	query.Set("timestamp", strconv.FormatInt(int64(now), 10))
	query.Set("sign", mac(secret, fmt.Appendf(nil, "%d\n%s", now, secret)))
}

// signFeishu signs nothing: the time and the secret together are the key.
func signFeishu(secret []byte, now task.Millis, body map[string]any, _ url.Values) {
	seconds := strconv.FormatInt(now.Time().Unix(), 10)
	body["timestamp"], body["sign"] = seconds, mac(fmt.Appendf(nil, "%s\n%s", seconds, secret), nil)
}

func mac(key, message []byte) string {
	sum := hmac.New(sha256.New, key)
	sum.Write(message)
	return base64.StdEncoding.EncodeToString(sum.Sum(nil))
}

// refuses reports whether the body of a 2xx is the service's no, or that of a gateway which
// throttles in front of it, with a page or with no code at all. A relay's plain "ok" is neither.
func (c *chat) refuses(reply []byte) bool {
	var fields map[string]any
	_ = json.Unmarshal(reply, &fields) // anything else has no fields
	for _, name := range c.codeFields {
		if code, ok := fields[name]; ok {
			return fmt.Sprint(code) != "0"
		}
	}
	return c.codeFields != nil && (bytes.HasPrefix(reply, []byte("<")) || len(fields) > 0)
}
