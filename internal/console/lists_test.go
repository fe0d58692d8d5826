package console_test

import (
	"bytes"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	cdp "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
)

func TestSearchingSortingAndKeepingOnesPlace(t *testing.T) {
	d, b := start(t)
	d.queue("orders", accept)
	d.queue("sale", accept)
	d.schedule("orders", `{"id": "order-100123", "delay": "10m"}`, `{"id": "order-2", "delay": "5m"}`)
	d.schedule("sale", numbered("item-", 60, "20m")...)
	for _, typed := range []string{"100123", "#100123", "Order-100123", " “order–100123”, ", "order no. 100123.", "100 123", "100,123", "１００１２３\u200b"} {
		b.open("#/")
		b.submit("#search input", typed)
		b.listed("order-100123")
	}
	b.submit("#search input", "订单#")
	b.see("No id can match that")

	b.open("#/")
	b.see("tasks of sale.")
	b.click("Due within the hour")
	b.listed("orders", "sale")
	b.click("Tasks")
	b.see("the soonest first")
	assert.Equal(t, "order-2,order-100123,item-00", b.eval(`[...document.querySelectorAll("a.id")].slice(0, 3).map((a) => a.text)`))

	b.submit("#search input", "item")
	b.see("item-24")
	b.click("Next page")
	b.see("Page 2")
	b.click("Next page")
	b.see("Page 3", "item-59")
	b.click("Previous page")
	b.see("Page 2", "item-25", "item-49")

	b.eval("scrollTo(0, 600)")
	inPlace := func() {
		b.see("Page 2")
		b.waitFor("scrollY === 600")
		assert.Equal(t, "item", b.eval(`document.querySelector("#search input").value`))
	}
	b.click("item-40")
	b.see("Timeline")
	assert.Equal(t, "0", b.eval("scrollY"))
	b.eval("history.back()")
	inPlace()
	b.reload()
	inPlace()
}

func TestTheOverviewWithTenThousandQueues(t *testing.T) {
	store := testenv.MariaDB(t)
	d, b := start(t, "--store", store, "--no-dispatch")
	d.call(http.MethodPut, "shop", `{"pull": {}}`)
	testenv.OpenApplication(t, store, `INSERT INTO delayd_queues (name, settings, version, created_at, updated_at)
		SELECT CONCAT('shop-', LPAD(seq, 4, '0')), settings, version, created_at, updated_at FROM seq_1_to_9999, delayd_queues`, "")
	d.schedule("shop-9876", `{"id": "late", "delay": "0s"}`)
	testenv.OpenApplication(t, store, `INSERT INTO delayd_tasks (queue_num, id, state, wake_at, token, due_at, created_at, task_key)
		SELECT num, 'soon', state, wake_at + 1800000, token, due_at, t.created_at, task_key FROM delayd_queues, delayd_tasks t WHERE queue_num > 0 AND name > ''`, "")
	d.schedule("shop-9999", numbered("sale-", 3, "10m")...)

	b.open("#/")
	b.see("shop-0024", "of all 10,000 queues", "Waiting 10,004", "Overdue 1 due", "10,003 tasks · times", "3 tasks of shop-9999")
	assert.Equal(t, "false", b.eval(`performance.getEntriesByType("resource").some((call) => call.name.includes("shop-0025") || call.decodedBodySize > 100_000)`))
	b.click("Next page")
	b.see("shop-0049")
	b.submit("main input", " SHOP-4321")
	b.listed("shop-4321")
	b.click("Clear")
	b.see("shop-0024")
	b.click("Overdue")
	b.listed("shop-9876")
	b.click("Dead letters")
	b.see("No dead tasks")
	// A search visits each queue that has tasks.
	testenv.OpenApplication(t, store, "DELETE FROM delayd_tasks WHERE id = 'soon'", "")
	b.submit("#search input", "LATE")
	b.listed("late")
}

func TestAnExportImportsAsItWas(t *testing.T) {
	d, b := start(t)
	d.queue("orders", accept)
	d.queue("copy", accept)
	d.schedule("orders", numbered("order-", 1000, "1h")...)
	d.schedule("orders", `{"id": "other", "delay": "1h"}`, `{"id": "order-long", "delay": "1h", "payload": {"id": 1234567890123456789, "a": "}{"}}`,
		"{\"id\": \"order-lines\", \"delay\": \"1h\", \"payload\": [1,\n2]}", `{"id": "order-null", "delay": "1h", "payload_base64": "bnVsbA=="}`,
		`{"id": "order-bytes", "delay": "1h", "payload_base64": "AP/+", "content_type": "application/octet-stream"}`)
	b.open("#/queues/orders?id=order")
	downloads := t.TempDir()
	_, err := chromedp.Call(b.ctx, cdp.SetDownloadBehavior, cdp.SetDownloadBehaviorParams{Behavior: cdp.SetDownloadBehaviorBehaviorAllow, DownloadPath: downloads})
	require.NoError(t, err)
	b.click("Export…")
	b.click("Export tasks")
	b.see("Exported 1,004 tasks")
	file := filepath.Join(downloads, "orders.jsonl")
	require.Eventually(t, func() bool {
		saved, _ := os.ReadFile(file)
		return bytes.Count(saved, []byte("\n")) == 1004
	}, patience, pollEvery)

	out, err := exec.CommandContext(t.Context(), d.Program, "task", "import", "copy", file, "--server", d.URL).CombinedOutput()
	require.NoError(t, err, string(out))
	d.waitForCount("copy", "scheduled", 1004)
	for _, id := range []string{"order-long", "order-lines", "order-null", "order-bytes"} {
		b.open("#/queues/orders/tasks/" + id)
		want := b.text("main pre")
		b.open("#/queues/copy/tasks/" + id)
		assert.Equal(t, want, b.text("main pre"))
		assert.Equal(t, d.due("orders/tasks/"+id), d.due("copy/tasks/"+id))
	}
}

// tabTo presses Tab until a control has the focus, which must show.
func (b *browser) tabTo(label string) {
	b.t.Helper()
	b.waitFor(script(settled+`[...document.querySelectorAll("a, button")].some((e) => e.textContent === %s)`, label))
	for range 60 {
		if b.eval(`document.activeElement.matches("a, button") && document.activeElement.textContent`) == label {
			assert.Equal(b.t, "solid", b.eval(`getComputedStyle(document.activeElement).outlineStyle`), label)
			return
		}
		b.press(kb.Tab)
	}
	b.t.Fatalf("Tab never reaches %q", label)
}

func TestByKeyboardAlone(t *testing.T) {
	d, b := start(t)
	d.queue("orders", accept)
	d.schedule("orders", `{"id": "order-1", "delay": "1h"}`)
	b.open("#/")
	use := func(labels ...string) {
		for _, label := range labels {
			b.tabTo(label)
			b.press(kb.Enter)
		}
	}
	use("orders", "order-1", "Reschedule")
	b.see("It is waiting for")
	b.press("+1h" + kb.Enter)
	b.see("Rescheduled by")
	assert.Equal(t, "Reschedule", b.eval("document.activeElement.textContent"))
	use("Cancel")
	b.see("This cannot be undone")
	b.press(kb.Escape)
	b.waitFor(`!document.querySelector("dialog")`)
	use("Cancel", "Cancel task")
	b.see("order-1 Cancelled")
	b.waitFor(`document.querySelector("main").contains(document.activeElement)`)
	assert.Equal(t, "CANCELLED", d.get("orders/tasks/order-1")["state"])
}

func TestASearchThatRunsOutOfTimeCanBeKeptGoing(t *testing.T) {
	d, b := start(t)
	d.queue("orders", accept)
	d.schedule("orders", `{"id": "a-order-1", "delay": "1h"}`, `{"id": "b-order-1", "delay": "1h"}`, `{"id": "order-1", "delay": "1h"}`)
	// Each scan finds one task, and by the page's clock takes all the time that a search has.
	b.eval(`((fetch, now, spent) => {
		performance.now = () => now() + spent;
		window.fetch = (url, options) => {
			if (!url.includes("id_contains")) return fetch(url, options);
			spent += 3000;
			return fetch(url.replace(/page_size=\d+/, "page_size=1"), options);
		};
	})(fetch, performance.now.bind(performance), 0)`)

	b.open("#/search?state=SCHEDULED&id=Order-1")
	b.listed("a-order-1", "order-1")
	b.see("There may be more")
	b.click("Keep searching")
	b.listed("b-order-1")
	b.click("Keep searching")
	b.listed("order-1")
	assert.NotContains(t, b.text("main"), "There may be more")

	d.call(http.MethodPost, "orders/tasks/order-1:cancel", "")
	b.open(b.eval("location.hash"))
	b.see("No more tasks match")
}
