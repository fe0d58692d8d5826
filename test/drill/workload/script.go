package workload

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/task"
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
	failSlowly     script = "fail-slowly" // twice, so that a reschedule finds an attempt under way, and others to come
	// These two are for batches. The first fails every request that carries it, and the second is committed and left out of the reply.
	failsItsBatch script = "fails-its-batch"
	leftOut       script = "left-out"
)

// The receiver is always unavailable to a bad task.
const (
	always503   script = "always-503"
	always429   script = "always-429"
	alwaysStall script = "always-stall"
)

var badScripts = []script{always503, always429, alwaysStall}

// merchant begins the group of each checked task of the fair queue.
const merchant = "merchant-"

func (s script) bad() bool { return s == failsItsBatch || slices.Contains(badScripts, s) }

// on returns what a script does to an attempt.
func (s script) on(attempt int) script {
	if attempt == 1 || attempt == 2 && s == failSlowly || s == failAlways || s == slowly || s.bad() {
		return s
	}
	return accept
}

// dawdles returns how long the receiver waits before it begins on an attempt.
func (s script) dawdles() time.Duration {
	return map[script]time.Duration{slowly: Timeout / 4, failSlowly: Timeout / 2}[s]
}

// newScript draws a script, unless the id names one, as in "accept:1" or "accept.7:1".
func newScript(queue, id string, random *rand.Rand) script {
	if group, _, named := strings.Cut(id, ":"); named && !strings.HasPrefix(group, merchant) {
		name, _, _ := strings.Cut(group, ".")
		return script(name)
	}
	type share struct {
		script
		perThousand int
	}
	shares := []share{{slowly, 40}, {failFirst, 30}, {snoozeFirst, 20}, {refuseFirst, 10}, {applyThenFail, 15}, {applyThenStall, 5}, {failAlways, 2}, {failSlowly, 10}}
	if queue == batchQueue {
		shares = append(shares, share{failsItsBatch, 10}, share{leftOut, 20}, share{applyThenStall, 20})
	}
	n := random.IntN(1000)
	for _, share := range shares {
		if n -= share.perThousand; n < 0 {
			return share.script
		}
	}
	return accept
}

func (o *order) payload(which history.Payload) []byte {
	name := o.id
	if schedule, _, ok := task.ParseOccurrenceID(o.id); ok {
		name = schedule // occurrences share one payload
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
