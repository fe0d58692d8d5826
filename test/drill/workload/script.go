package workload

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/delayd/delayd/test/drill/history"
)

// script is how the receiver treats a task. It travels in the payload.
type script string

// Unless they say otherwise, scripts act on the first attempt and accept the next.
const (
	accept      script = "accept"
	slowly      script = "slowly" // so that faults and cancels find attempts under way
	failFirst   script = "fail"
	snoozeFirst script = "snooze"
	refuseFirst script = "refuse"
	// These two commit the effect, and then fail or outlast the timeout.
	applyThenFail  script = "apply-then-fail"
	applyThenStall script = "apply-then-stall"
	failAlways     script = "fail-always"
)

// The receiver is always unavailable to a bad task.
const (
	always503   script = "always-503"
	always429   script = "always-429"
	alwaysStall script = "always-stall"
)

var badScripts = []script{always503, always429, alwaysStall}

func (s script) bad() bool { return slices.Contains(badScripts, s) }

// newScript draws a script, unless the id names one before a colon.
func newScript(id string, random *rand.Rand) script {
	if name, _, named := strings.Cut(id, ":"); named {
		return script(name)
	}
	n := random.IntN(1000)
	for _, share := range []struct {
		script
		perThousand int
	}{{slowly, 40}, {failFirst, 30}, {snoozeFirst, 20}, {refuseFirst, 10}, {applyThenFail, 15}, {applyThenStall, 5}, {failAlways, 2}} {
		if n -= share.perThousand; n < 0 {
			return share.script
		}
	}
	return accept
}

func (o *order) payload(which history.Payload) []byte {
	name := o.id
	if o.queue == recurringQueue {
		name = beatName // occurrences share one payload
	}
	return fmt.Appendf(nil, `{"order":%q,"script":%q,"payload":%q}`, name, o.script, which)
}

// recognise says which of the order's payloads a body is.
func (o *order) recognise(body []byte) history.Payload {
	for _, which := range []history.Payload{history.Original, history.Replacement} {
		if bytes.Equal(body, o.payload(which)) {
			return which
		}
	}
	return ""
}
