package console_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFindAndChangeTasks(t *testing.T) {
	d, b := start(t)
	d.queue("orders", accept)
	d.queue("refunds", accept)
	d.schedule("orders", append(numbered("order-", 30, "30m"), `{"id": "shop:cancel", "delay": "1h"}`)...)
	d.schedule("refunds", `{"id": "order-99", "delay": "2h"}`)

	b.open("#/")
	b.see("Waiting 32", "31 tasks · times in +08:00", "Active 31 0 0 0")
	// As a keyboard sends it: press would type the slash even though the page takes the key.
	_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"})
	require.NoError(t, err)
	b.press("order-" + kb.Enter)
	b.see("order-24")
	assert.Equal(t, "#/search?prefix=order-", b.eval("location.hash"))
	b.click("Next page")
	b.see("order-25 orders", "order-99 refunds")

	b.click("order-99")
	b.click("Reschedule")
	b.fill("when", "2031-05-06 14:02")
	b.click("Reschedule task")
	b.see("has no time zone")
	b.fill("when", "2031-05-06T06:02:00Z")
	b.click("Reschedule task")
	b.see("to 2031-05-06 14:02:00 +08:00")
	assert.Equal(t, "2031-05-06T06:02:00.000Z", d.get("refunds/tasks/order-99")["due_at"])
	b.click("Run now")
	b.click("Run task")
	b.see("Attempt 1 succeeded", "Answered HTTP 200")

	b.open("#/queues/orders")
	b.click("Next page")
	b.click("shop:cancel")
	b.click("Cancel")
	b.see("This cannot be undone")
	b.press(kb.Enter) // the focus starts on the way out
	b.waitFor(`!document.querySelector("dialog")`)
	assert.Equal(t, "SCHEDULED", d.get("orders/tasks/shop%3Acancel")["state"])
	b.click("Cancel")
	b.click("Cancel task")
	b.see("Cancelled in time", "Cancelled by a caller with no token", "No callback was sent.")
	assert.Equal(t, "CANCELLED", d.get("orders/tasks/shop%3Acancel")["state"])

	b.open("#/queues/orders?state=CANCELLED")
	assert.Equal(t, "shop:cancel", b.eval(`[...document.querySelectorAll("a.id")].map((a) => a.text)`))
	b.open("#/queues/orders/tasks/nobody")
	b.see("Not found", "nobody")
}

func TestPayloadsAndRepliesStayText(t *testing.T) {
	const markup = `<img src=x onerror=alert(1)><script>alert(2)</script>`
	d, b := start(t)
	d.queue("q", func(w http.ResponseWriter, _ *http.Request) { refuse(w, http.StatusBadRequest, markup) })
	schedule := func(id, contentType, payload string) {
		d.schedule("q", fmt.Sprintf(`{"id": %q, "delay": "0s", "content_type": %q, "payload_base64": %q}`,
			id, contentType, base64.StdEncoding.EncodeToString([]byte(payload))))
		b.open("#/queues/q/tasks/" + id)
	}

	for i, payload := range []string{
		`9223372036854775807`, `null`, `""`, "  [1.0, 1e3, -0]\n", `"` + markup + `"`, `{"payload": broken ` + markup,
		`{"b":1,"2":2,"b":"\u00e9\\","payload":"},\"content_type\":","订单":[]}`,
		`"` + strings.Repeat(`\"`, 130_000) + `"`,
	} {
		schedule(fmt.Sprint("json-", i), "application/json", payload)
		assert.Equal(t, payload, b.text("#payload"))
	}

	schedule("order", "application/json", `{"id":1234567890123456789,"items":[{},"a,b"]}`)
	b.click("Indent")
	b.see("Show exact bytes")
	assert.Equal(t, "{\n  \"id\": 1234567890123456789,\n  \"items\": [\n    {},\n    \"a,b\"\n  ]\n}", b.text("#payload"))

	schedule("binary", "application/octet-stream", "\x00\xff\xfe")
	assert.Equal(t, "AP/+", b.text("#base64"))
	b.see("application/octet-stream · 3 bytes")

	schedule("html", "text/html", markup+"\u202e")
	assert.Equal(t, markup+"U+202E", b.text("#payload"))
	assert.Equal(t, markup, b.text(".timeline pre"))
	assert.Equal(t, "0", b.eval(`document.querySelectorAll("main img, main script").length`))

	b.open("#/search?prefix=" + markup)
	b.see("id_prefix")
	assert.Equal(t, "0", b.eval(`document.querySelectorAll("main img, main script").length`))

	// The policy is in force, and a breach of it would fail any of these tests.
	assert.Equal(t, "TypeError", b.eval(`(() => { try { document.body.innerHTML = "<b>" } catch (e) { return e.name } })()`))
	require.Eventually(t, func() bool { return strings.Contains(fmt.Sprint(b.takeComplaints()), "TrustedHTML") }, patience, pollEvery)
}

func TestReplayDeadLetters(t *testing.T) {
	d, b := start(t)
	var mended atomic.Bool
	d.queue("orders", func(w http.ResponseWriter, r *http.Request) {
		switch {
		case mended.Load():
		case strings.HasPrefix(r.Header.Get("Delayd-Task-Id"), "gone"):
			refuse(w, http.StatusGone, "")
		default:
			refuse(w, http.StatusConflict, "")
		}
	})
	d.schedule("orders", append(numbered("clash-", 12, "0s"), numbered("gone-", 2, "0s")...)...)
	d.waitForCount("orders", "dead", 14)
	mended.Store(true)

	b.click("Dead letters")
	b.see("HTTP 409 Conflict", "HTTP 410 Gone")
	b.click("Replay…") // the largest group
	b.see("Replay 12 tasks?", "clash-00", "and 2 more")
	d.waitForCount("orders", "dead", 14)
	b.click("Replay 12 tasks")
	b.see("Bulk replay Done", "12 of 12 tasks changed")
	d.waitForCount("orders", "succeeded", 12)
	d.waitForCount("orders", "dead", 2)

	b.open("#/queues/orders/tasks/clash-00")
	b.see("Attempt 1 was refused", "Part of the bulk operation console-", "Attempt 2 succeeded")
	b.open("#/queues/orders/tasks/gone-00")
	b.click("Replay")
	b.click("Replay task")
	b.see("Attempt 2 succeeded")
	b.open("#/dead?queue=orders")
	b.click("Replay all…")
	b.click("Replay 1 task")
	b.see("1 of 1 task changed")
	b.open("#/dead")
	b.see("No dead tasks")
}
