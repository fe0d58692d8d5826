package console_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNobodyHasToHunt(t *testing.T) {
	d, b := startTwo(t)
	d.queue("orders", accept)
	d.queue("refunds", accept)
	tasks := []string{`{"id": "order-123", "delay": "1h"}`}
	for i := range 80 {
		tasks = append(tasks, fmt.Sprintf(`{"id": "order-10%02d123", "delay": "1h"}`, i))
	}
	d.schedule("orders", tasks...)
	b.submit("#search input", "#123")
	b.see("order-1024123", "Next page")
	assert.Equal(t, "order-123", b.text("a.id"))

	b.open("#/queues/orders/bulk")
	b.click("Cancel")
	b.fill("filter.id_prefix", "order-100")
	b.fill("filter.state", "SCHEDULED")
	b.click("Preview")
	b.click("Cancel 10 tasks")
	b.see("Bulk cancel Done")
	b.eval("history.back()")
	b.see("Change many tasks")
	assert.Equal(t, "CANCEL,,SCHEDULED,order-100,,,", b.eval(`[...new FormData(document.querySelector("main form")).values()]`))
	assert.NotContains(t, b.eval("document.body.innerText"), "Later by")

	d.call(http.MethodPut, "refunds", `{"pull": {}}`)
	b.click("Audit")
	b.see("BulkCancelTasks")
	b.submit("main input", " PULL")
	b.see("Entries with PULL", "pull: unset -> {}")
	assert.Equal(t, "1", b.eval(`document.querySelectorAll("tbody tr").length`))
	b.checkLooks("audit-filtered")
}
