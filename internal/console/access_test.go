package console_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const adminToken, readToken, supportToken = "admin-0123456789abcdef", "read-0123456789abcdef", "support-0123456789abcdef"

func startWithTokens(t *testing.T) (*delayd, *browser) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "tokens.yaml")
	require.NoError(t, os.WriteFile(file, []byte(`tokens:
  - {name: viewer, role: read, token: `+readToken+`}
  - {name: support, role: write, bulk: false, queue_prefixes: [order], token: `+supportToken+`}`), 0o600))
	d, b := start(t, "--admin-token", adminToken, "--tokens-file", file)
	d.token = adminToken
	return d, b
}

func TestTokens(t *testing.T) {
	d, b := startWithTokens(t)
	d.queue("orders", accept)
	d.schedule("orders", `{"id": "order-123", "delay": "1h"}`)

	b.open("#/queues/orders/tasks/order-123")
	b.see("This server needs a token")
	b.press("wrong" + kb.Enter)
	b.see("That token was refused")
	b.fill("token", " Bearer "+readToken)
	b.click("Continue")
	b.see("Timeline")
	b.reload()
	disabled := func() string {
		return b.eval(`[...document.querySelectorAll("[aria-disabled]")].map((e) => e.textContent)`)
	}
	b.see("viewer · read", "The token viewer has the role read; changing tasks needs write.")
	assert.Equal(t, "Run now,Reschedule,Cancel,Erase", disabled())
	b.click("Cancel")
	assert.Contains(t, b.text("#toast"), "changing tasks needs write")
	assert.Equal(t, "null", b.eval(`document.querySelector("dialog")`))

	b.click("Forget token")
	b.see("This server needs a token")
	assert.Equal(t, "false", b.eval(script("JSON.stringify([sessionStorage, localStorage, document.cookie]).includes(%s)", readToken)))
	b.fill("token", supportToken)
	b.click("Continue")
	b.click("Cancel")
	b.click("Cancel task")
	b.see("Cancelled by support")
	assert.Regexp(t, `^Cancelled by support\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3} \+08:00`, b.text(".timeline li:last-child"))

	b.open("#/queues/orders")
	b.see("support · write · no bulk · order*", "The token support may not make bulk changes.", "need admin")
	assert.Equal(t, "Pause,Edit,Change many…", disabled())
	b.click("Audit")
	b.see("Not allowed The token support has the role write")
	b.open("#/queues/refunds")
	b.see("only those that start with order")
}
