package console_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
)

const adminToken, readToken, supportToken = "admin-0123456789abcdef", "read-0123456789abcdef", "support-0123456789abcdef"

func startWithTokens(t *testing.T) (*delayd, *browser) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "tokens.yaml")
	require.NoError(t, os.WriteFile(file, []byte(`tokens:
  - {name: viewer, role: read, token: `+readToken+`}
  - {name: support, role: write, token: `+supportToken+`}`), 0o600))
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
	b.do(chromedp.Reload())
	b.click("Cancel")
	b.click("Cancel task")
	b.see("Not allowed")
	b.click("Go back")

	b.click("Forget token")
	b.see("This server needs a token")
	assert.Equal(t, "0", b.eval("sessionStorage.length + localStorage.length + document.cookie.length"))
	b.fill("token", supportToken)
	b.click("Continue")
	b.click("Cancel")
	b.click("Cancel task")
	b.see("Cancelled by support")
	assert.Regexp(t, `^Cancelled by support\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3} \+08:00`, b.text(".timeline li:last-child"))
}

func TestOutagesAreToldInWords(t *testing.T) {
	store := testenv.StartMariaDB(t)
	d, b := start(t, "--store", store.URL)
	d.queue("orders", accept)
	d.schedule("orders", `{"id": "order-1", "delay": "1h"}`)
	b.open("#/queues/orders/tasks/order-1")

	store.Kill()
	b.see("delayd cannot reach its database", "out of date", "Timeline")
	d.Kill()
	b.open("#/")
	b.see("delayd is not answering")
	require.NoError(t, store.Start())
	require.NoError(t, d.Start())
	b.see("Waiting 1")
}
