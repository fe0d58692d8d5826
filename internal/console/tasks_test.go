package console_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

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
	d.schedule("orders", append(numbered("order-", 30, "30m"), `{"id": "shop:cancel", "delay": "3h"}`)...)
	d.schedule("refunds", `{"id": "order-99", "delay": "2h"}`)

	b.open("#/")
	b.see("Waiting 32", "30 tasks · times in +08:00", "Active 30 31 0 0 0 0")
	// As a keyboard sends it: press would type the slash even though the page takes the key.
	_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"})
	require.NoError(t, err)
	b.press("order-" + kb.Enter)
	b.see("order-24")
	assert.Equal(t, "#/search?id=order-", b.eval("location.hash"))
	b.click("Next page")
	b.see("order-25 orders", "order-99 refunds")

	b.click("order-99")
	b.click("Reschedule")
	b.fill("when", "2035-05-06 14:02")
	b.click("That is the time I mean")
	b.click("Reschedule task")
	b.see("to 2035-05-06 14:02:00 +08:00")
	assert.Equal(t, "2035-05-06T06:02:00.000Z", d.get("refunds/tasks/order-99")["due_at"])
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

func TestReschedulingShowsWhatItUnderstood(t *testing.T) {
	d, b := start(t)
	d.queue("orders", accept)
	d.schedule("orders", `{"id": "a", "delay": "1h"}`)
	was := d.due("orders/tasks/a")
	shown := func(at time.Time) string { return at.In(time.FixedZone("", 8*3600)).Format(time.DateTime) }
	b.open("#/queues/orders/tasks/a")
	b.click("Reschedule")
	for typed, want := range map[string]string{
		"15m": "That is earlier than the time that it has", "-5 min": "That is earlier", "2020-12-27 06:30": "That time has passed",
		shown(was.AddDate(1, 0, 0)): "That is months later",
	} {
		b.fill("when", typed)
		b.see(want)
		b.click("Reschedule task")
		b.complaint("when", "tick the box")
	}
	for typed, want := range map[string]string{
		"15": "names no unit", "15M": "is not a duration", "2035-02-30 10:00": "no such date", "12/27/2035 10:00": "write the year first",
		"2035-12-27": "give the hour", "+9999d": "the limit is 10 years",
	} {
		b.fill("when", typed)
		b.click("Reschedule task")
		b.complaint("when", want)
	}
	for _, typed := range []string{"2035-05-06 14:02", "2035/5/6 14:02:00", "2035-05-06T06:02Z", "2035-05-06 08:02:00.000 +0200", "２０３５-05-06 14：02"} {
		b.fill("when", typed)
		assert.Contains(t, b.text(".preview"), "2035-05-06 14:02:00 +08:00", typed)
	}
	require.Equal(t, was, d.due("orders/tasks/a"))

	b.fill("when", " +15m")
	assert.Contains(t, b.text(".preview"), shown(was.Add(15*time.Minute)))
	b.click("Reschedule task")
	b.see("Rescheduled a.")
	assert.Equal(t, was.Add(15*time.Minute), d.due("orders/tasks/a"))
}

func TestSchedulingATaskAndArmingItAgain(t *testing.T) {
	d, b := start(t)
	bodies := make(chan string, 8)
	d.queue("orders", func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
	})
	const payload = `{"order_id": 1234567890123456789, "名": "é"}`
	b.open("#/queues/orders")
	b.click("New task")
	b.fill("id", "a b")
	b.fill("when", "now")
	b.fill("payload", "{order: 1}")
	b.click("Schedule task")
	b.complaint("payload", "is not JSON")
	b.fill("payload", payload)
	b.click("Schedule task")
	b.complaint("id", "Id: ")
	b.fill("id", "trial")
	b.click("Schedule task")
	b.see("Attempt 1 succeeded")
	assert.Equal(t, payload, <-bodies)
	key := d.get("orders/tasks/trial")["key"]

	b.click("Arm again")
	b.see("The receiver may act a second time")
	b.fill("when", "0s")
	b.click("Arm task")
	b.see("Armed again by")
	assert.Equal(t, payload, <-bodies)
	assert.NotEqual(t, key, d.get("orders/tasks/trial")["key"])

	b.click("Arm again")
	b.fill("when", "0s")
	d.schedule("orders", `{"id": "trial", "delay": "1h", "if_exists": "REPLACE"}`)
	b.click("Arm task")
	b.see("has been armed or changed since this dialog was opened")
	assert.Equal(t, "SCHEDULED", d.get("orders/tasks/trial")["state"])

	b.open("#/queues/orders")
	b.click("New task")
	b.fill("id", "trial")
	b.click("Schedule task")
	b.complaint("id", "there is already a task trial")
}

// Two rows of an outbox can be applied in the same millisecond.
func TestATimelineGoesByTheOrderOfEvents(t *testing.T) {
	_, b := start(t)
	b.load("timeline")
	told := func(first, second string) string {
		return b.eval(script(`((at) => timeline.timeline({attempts: 0, due_at: at, history: [{type: %s, at}, {type: %s, at}]}).textContent)("2030-01-02T03:04:05Z")`, first, second))
	}
	assert.Contains(t, told("CANCEL", "REPLACE"), "The task came back later.")
	assert.Contains(t, told("REPLACE", "CANCEL"), "No callback was sent.")
}
