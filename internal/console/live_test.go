package console_test

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
)

func (b *browser) selectText(selector string) {
	b.t.Helper()
	b.waitFor(script(`[...document.querySelectorAll(%s)].slice(0, 1).map((e) => getSelection().selectAllChildren(e)).length`, selector))
}

func TestPagesGoOnUnderTheirReader(t *testing.T) {
	d, b := start(t)
	d.queue("orders", accept)
	d.schedule("orders", numbered("order-", 4, "1h")...)
	deliver := func(id string) { d.call(http.MethodPost, "orders/tasks/"+id+":reschedule", `{"delay": "0s"}`) }

	b.open("#/queues/orders/tasks/order-00")
	b.selectText("h1 span")
	deliver("order-00")
	b.see("order-00 Succeeded")
	assert.Equal(t, "order-00", b.eval("getSelection()"))

	b.open("#/queues/orders/tasks/order-01")
	b.click("Reschedule")
	b.fill("when", "+1")
	deliver("order-01")
	b.see("order-01 Succeeded")
	assert.Equal(t, "+1", b.eval("document.activeElement.value"))

	b.open("#/queues/orders")
	b.eval(`document.querySelector("main input").focus()`)
	b.press("half typ")
	d.call(http.MethodPost, "orders:pause", "")
	b.see("orders Paused", "its queue is paused")
	assert.Equal(t, "half typ", b.eval("document.activeElement.value"))

	b.open("#/search?id=order&state=SCHEDULED")
	b.selectText("tr:last-child a.id")
	d.call(http.MethodPost, "orders/tasks/order-02:cancel", "")
	b.listed("order-03")
	assert.Equal(t, "order-03", b.eval("getSelection()"))

	b.click("order-03")
	b.see("Attempt 1 waits for the queue to be resumed")
	assert.NotContains(t, b.text("main"), "is due in")
	b.click("Cancel")
	b.click("Cancel task")
	b.see("no callback was sent for order-03")
	b.open("#/queues/orders/tasks/order-00")
	assert.Empty(t, b.text("#toast"))
}

func TestAQueueShowsItsTrueCondition(t *testing.T) {
	d, b := start(t)
	var back atomic.Bool
	d.queue("down", func(w http.ResponseWriter, _ *http.Request) {
		if !back.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	d.queue("failing", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusConflict) }, `"retry": {"schedule": ["1h"]}`)
	d.queue("snoozing", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Delayd-Snooze", "1h") })
	d.call(http.MethodPut, "pulled", `{"pull": {}}`)
	d.schedule("down", numbered("order-", 40, "0s")...)
	for _, name := range []string{"failing", "snoozing", "pulled"} {
		d.schedule(name, `{"id": "a", "delay": "0s"}`)
	}
	d.waitForCount("failing", "retrying", 1)
	d.waitForCount("snoozing", "retrying", 1)

	b.open("#/queues/failing")
	b.see("failing Failing", "HTTP 409")
	assert.Regexp(t, `next attempt in \d+ minutes`, b.text("tbody"))
	b.open("#/queues/snoozing")
	b.see("snoozing Active")
	b.open("#/queues/pulled")
	b.see("pulled No worker", "no worker has asked yet")
	d.call(http.MethodPost, "pulled/tasks:lease", `{"wait": "30s"}`)

	b.open("#/queues/down")
	b.see("down Holding", "without spending retries. HTTP 503")
	back.Store(true)
	d.waitForCount("down", "succeeded", 40)
	b.open("#/queues/down")
	assert.NotContains(t, b.text("main"), "Holding")

	b.open("#/queues/pulled")
	b.see("a worker last asked")
}

func TestAWrongClockAndASlowServerMisleadNobody(t *testing.T) {
	d, b := start(t)
	d.queue("orders", accept)
	d.schedule("orders", `{"id": "a", "delay": "50m"}`)
	b.eval(`(real => { Date.now = () => real() + 7_200_000; return ""; })(Date.now)`)
	b.open("#/queues/orders/tasks/a")
	assert.Regexp(t, `Attempt 1 is due in \d+ minutes`, b.text(".timeline"))

	// Replies are held back, and the page's timers run fast so that the test need not wait for them.
	b.eval(`((fetch, setTimeout, held) => {
		window.fetch = (...call) => held.then(() => fetch(...call));
		window.setTimeout = (act, delay) => setTimeout(act, window.released ? delay : delay / 10);
		return "";
	})(fetch, setTimeout, new Promise((go) => window.release = () => go(window.released = true)))`)
	b.see("delayd is slow to answer", "Timeline")
	b.eval("release()")
	b.waitFor(`!document.querySelector("#stale .notice")`)
}

func TestEachConditionHasItsLabel(t *testing.T) {
	_, b := start(t)
	b.load("condition")
	b.eval(`window.judge = (stats) => {
		const now = Date.now(), ago = (seconds) => new Date(now - 1000 * seconds).toISOString();
		const failed = (seconds) => ({last_failure: {at: ago(seconds), error: "HTTP 500"}}), succeeded = (seconds) => ({last_success_at: ago(seconds)});
		const held = (seconds) => ({hold: {since: ago(seconds), reason: "HTTP 503"}}), late = (age) => ({overdue: 1, oldest_overdue_age: age});
		return condition.condition({retention: "1h"}, Object.assign({counts: {}}, ...stats({failed, succeeded, held, late}))).label;
	}`)
	for stats, want := range map[string]string{
		`held(60), succeeded(90)`:                "Holding",
		`held(60), failed(20), succeeded(10)`:    "Recovering",
		`held(60), failed(10), succeeded(20)`:    "Holding",
		`late("29.5s")`:                          "Active",
		`late("1m0.5s"), succeeded(1)`:           "Behind",
		`late("2d3h"), failed(1), succeeded(60)`: "Failing",
		`failed(1), succeeded(2)`:                "Some failures",
		`failed(20), succeeded(1)`:               "Some failures",
		`failed(600), succeeded(1)`:              "Active",
		`failed(600)`:                            "Failing",
		`failed(7200)`:                           "Some failures", // later successes would have been deleted
	} {
		assert.Equal(t, want, b.eval(`judge(({failed, succeeded, held, late}) => [`+stats+`])`), stats)
	}
}
