package target

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/task"
)

func pack[W io.WriteCloser](t *testing.T, packer func(io.Writer) W, text string) string {
	var packed bytes.Buffer
	w := packer(&packed)
	_, err := io.WriteString(w, text)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return packed.String()
}

func TestCompressedReplies(t *testing.T) {
	const good = `{"code": 0}`
	for _, c := range []struct{ encoding, body, reply, problem string }{
		{"gzip", pack(t, gzip.NewWriter, good), good, ""},
		{"X-Gzip", pack(t, gzip.NewWriter, good), good, ""},
		{"deflate", pack(t, zlib.NewWriter, good), good, ""},
		{"UTF-8", good, good, ""},
		{"gzip", good, good, ""},
		{"gzip", pack(t, gzip.NewWriter, `{"code": 1}`), `{"code": 1}`, `"code" is 1, not 0`},
		{"gzip", pack(t, gzip.NewWriter, strings.Repeat(" ", 1<<20)+good), strings.Repeat(" ", 256), "at most 64 KiB"},
		{"br", "packed", "packed", `its Content-Encoding, "br", could not be unpacked`},
	} {
		report := postTo(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", c.encoding)
			_, _ = io.WriteString(w, c.body)
		}, time.Minute, func(s *queue.Settings) { s.HTTP.SuccessWhen = &queue.SuccessWhen{Field: "code", Equals: []byte("0")} })
		assert.Equal(t, c.problem == "", report.Result == task.Accepted, c.encoding)
		assert.Contains(t, report.Error, c.problem)
		assert.Equal(t, c.reply, report.Reply)
		assert.False(t, report.Unavailable)
	}
}

func TestRetryAfter(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"7": 7 * time.Second, "1.5": 1500 * time.Millisecond, ".25": 250 * time.Millisecond,
		strings.Repeat("9", 20): task.MaxDelay, strings.Repeat("9", 400): task.MaxDelay,
		"Tue, 01 Jan 2030 00:01:00 GMT": time.Minute, "": 0, "-1": 0, "NaN": 0, "soon": 0,
	} {
		assert.Equal(t, want, parseRetryAfter(text, 1_893_456_000_000), text)
	}
}

func TestSuccessWhenBody(t *testing.T) {
	answer := func(body string, headers ...string) task.Report {
		return postTo(t, func(w http.ResponseWriter, _ *http.Request) {
			for i := 0; i < len(headers); i += 2 {
				w.Header().Set(headers[i], headers[i+1])
			}
			_, _ = io.WriteString(w, body)
		}, time.Minute, func(s *queue.Settings) { s.HTTP.SuccessWhen = &queue.SuccessWhen{Body: "success"} })
	}
	for _, body := range []string{"success", " success\r\n", "\uFEFF\nsuccess"} {
		assert.Equal(t, task.Accepted, answer(body).Result, body)
	}
	for _, body := range []string{"fail", "", "SUCCESS", "unsuccessful", `"success"`, "success" + strings.Repeat(" ", replyLimit) + "not"} {
		want := task.Report{Result: task.Failed, Status: 200, Reply: task.Excerpt(body), Error: `success_when: the reply is not "success"`}
		assert.Equal(t, want, answer(body))
	}
	assert.Equal(t, task.Accepted, answer(pack(t, gzip.NewWriter, "success"), "Content-Encoding", "gzip").Result)
	assert.True(t, answer("success", "Content-Length", "13").Unavailable, "it broke off")
}
