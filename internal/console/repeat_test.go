package console_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

// loseNextReply lets the page's next change be made, and keeps the reply from it.
func (b *browser) loseNextReply() {
	b.t.Helper()
	b.eval(`(real => { window.fetch = async (url, options) => {
		const reply = await real(url, options);
		if (options.method !== "POST") return reply;
		window.fetch = real;
		throw new Error("the reply was lost");
	}; return ""; })(window.fetch)`)
}

func TestConfirmingAgainAfterALostReplyChangesNothing(t *testing.T) {
	d, b := start(t)
	d.queue("orders", accept)
	d.schedule("orders", `{"id": "a", "delay": "1d"}`)
	b.open("#/queues/orders/tasks/a")
	b.click("Reschedule")
	b.fill("when", "2d")
	b.loseNextReply()
	b.click("Reschedule task")
	b.see("may or may not have been made")

	later := d.call(http.MethodPost, "orders/tasks/a:reschedule", `{"delay": "3d"}`)
	b.click("Reschedule task")
	b.see("Rescheduled a.")
	assert.Equal(t, later["due_at"], d.get("orders/tasks/a")["due_at"])
}
