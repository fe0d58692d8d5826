package console_test

import (
	"flag"
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var screenshots = flag.String("screenshots", "", "save a picture of each page in this directory")

var longID = "coupon-0" + strings.Repeat("x", 120)

func TestEveryPageFitsInBothThemes(t *testing.T) {
	d, b := startWithTokens(t)
	b.see("needs a token")
	b.checkLooks("token")
	b.fill("token", adminToken)
	b.click("Continue")
	b.see("No queues yet")
	b.checkLooks("empty")

	stockShop(d)
	operation := d.call(http.MethodPost, "coupon-expiry/tasks:bulkPostpone", `{"filter": {}, "by": "5m", "operation_id": "sale-extended"}`)
	b.open("#/")
	b.checkLooks("overview")
	for name, hash := range map[string]string{
		"queue": "#/queues/order-timeout", "task": "#/queues/order-timeout/tasks/order-1000?view=indented",
		"search": "#/search?id=order-100", "edit": "#/queues/order-timeout/edit", "bulk": "#/queues/order-timeout/bulk",
		"schedules": "#/queues/coupon-expiry/schedules", "operations": "#/operations", "audit": "#/audit", "long-id": "#/queues/coupon-expiry/tasks/" + longID,
		"long-ids": "#/search?id=coupon-0", "runs": "#/queues/coupon-expiry/schedules/sweep",
		"operation": fmt.Sprint("#/queues/coupon-expiry/operations/", operation["id"]), "dead": "#/dead",
	} {
		b.open(hash)
		assert.Equal(t, "null", b.eval(`document.querySelector(".notice.bad + p")`), name)
		b.checkLooks(name)
	}
	b.open("#/dead")
	b.click("Replay…")
	b.see("is sent again now")
	b.checkLooks("preview")
	b.open("#/queues/order-timeout/tasks/order-1000")
	b.click("Reschedule")
	b.fill("when", "1m")
	b.checkLooks("reschedule")
}

func stockShop(d *delayd) {
	d.queue("order-timeout", func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Delayd-Task-Id") != "order-1000":
			refuse(w, http.StatusConflict, "")
		case r.Header.Get("Delayd-Attempt") == "1":
			refuse(w, http.StatusInternalServerError, `{"error": "lock wait timeout on stock row 8841"}`)
		default:
			w.Header().Set("Delayd-Snooze", "15m")
		}
	})
	d.queue("coupon-expiry", accept)
	d.queue("review-reminder", accept)
	d.call(http.MethodPost, "review-reminder:pause", "")
	d.schedule("review-reminder", numbered("review-", 18, "0s")...)
	d.schedule("coupon-expiry", append(numbered("coupon-", 24, "40m"), `{"id": "`+longID+`", "delay": "2h"}`)...)
	d.call(http.MethodPut, "coupon-expiry/schedules/sweep", `{"cron": "30 2 * * *", "time_zone": "Asia/Shanghai"}`)
	var orders []string
	for minute := range 58 {
		for range int(5 + 16*math.Exp(-math.Pow(float64(minute-24)/9, 2)) + 2*math.Sin(float64(minute*minute))) {
			orders = append(orders, fmt.Sprintf(`{"id": "order-%d", "delay": "%dm"}`, 1004+len(orders), minute+1))
		}
	}
	d.schedule("order-timeout", append(orders, `{"id": "order-1001", "delay": "0s"}`, `{"id": "order-1002", "delay": "0s"}`,
		`{"id": "order-1000", "delay": "30m", "payload": {"order_id":1234567890123456789,"items":[{"sku":"8841","count":2}]}}`)...)
	d.call(http.MethodPost, "order-timeout/tasks/order-1000:reschedule", `{"delay": "0s"}`)
	d.waitForCount("order-timeout", "dead", 3)
	d.call(http.MethodPost, "order-timeout/tasks/order-1000:replay", "")
	require.Eventually(d.t, func() bool { return len(d.get("order-timeout/tasks/order-1000")["history"].([]any)) == 4 }, patience, pollEvery)
}

// checkLooks requires that neither the page nor a table in it scrolls sideways, and that it follows the theme.
func (b *browser) checkLooks(name string) {
	b.t.Helper()
	backgrounds := map[string]bool{}
	for _, look := range []struct {
		theme string
		width int64
	}{{"light", 360}, {"dark", 1200}, {"light", 1200}} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.theme}},
		})
		require.NoError(b.t, err)
		b.do(chromedp.EmulateViewport(look.width, 850))
		assert.Equal(b.t, "0", b.eval(`Math.max(...[...document.querySelectorAll("html, .scroll, td, dialog")].map((e) => e.scrollWidth - e.clientWidth))`), "%s at %v", name, look)
		backgrounds[b.eval("getComputedStyle(document.body).backgroundColor")] = true
		if *screenshots != "" {
			picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
			require.NoError(b.t, err)
			require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%s-%d.png", name, look.theme, look.width)), picture, 0o600))
		}
	}
	assert.Len(b.t, backgrounds, 2, name)
}
