package console_test

import (
	"log/slog"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/dev"
	"github.com/delayd/delayd/internal/testenv"
)

func TestEveryTimeIsByTheClockOfDelaydDev(t *testing.T) {
	t.Parallel()
	n, err := dev.Start(t.Context(), dev.Config{HTTPAddr: dev.AnyPort, GRPCAddr: dev.AnyPort, Log: slog.New(slog.NewTextHandler(t.Output(), nil))})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, n.Stop()) })
	d := &delayd{Node: &testenv.Node{URL: "http://" + n.HTTPAddr}, t: t, client: http.DefaultClient}
	d.queue("orders", accept)
	d.schedule("orders", `{"id": "a", "delay": "10d"}`)

	b := newBrowser(t, d.URL)
	b.open("#/queues/orders/tasks/a")
	b.see("This is a test node", "in 10 days")
	b.checkLooks("clock")
	advance := func(by string) {
		b.click("Advance…")
		b.fill("by", by)
		b.click("Advance the clock")
	}
	advance("7")
	b.complaint("by", "names no unit")
	b.click("Go back")
	advance("+7 days")
	b.see("a Scheduled", "in 3 days")
	advance("3d")
	b.see("a Succeeded")
}

func TestARealNodeShowsNoClock(t *testing.T) {
	_, b := start(t)
	b.see("No queues yet")
	assert.NotContains(t, b.eval("document.body.innerText"), "test node")
}
