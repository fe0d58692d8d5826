package workload

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"time"

	"github.com/delayd/delayd/inbox"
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
)

func newScript(random *rand.Rand) script {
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

func payload(id string, s script) []byte { return fmt.Appendf(nil, `{"order":%q,"script":%q}`, id, s) }

// receiver records each callback and its answer. Effects go through the inbox.
type receiver struct {
	*httptest.Server
	w     *Workload
	inbox http.Handler
	slots chan struct{} // one for each transaction under way

	mu        sync.Mutex
	overloads []history.Span
}

// enter waits for a slot, for half the timeout. A deadline on the work itself would
// close the database's connections just when they are scarce.
func (r *receiver) enter() bool {
	from := history.Now()
	select {
	case r.slots <- struct{}{}:
		return true
	case <-time.After(Timeout / 2):
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if last := len(r.overloads) - 1; last >= 0 && from <= r.overloads[last].To {
		r.overloads[last].To = history.Now()
	} else {
		r.overloads = append(r.overloads, history.Span{From: from, To: history.Now()})
	}
	return false
}

func (r *receiver) leave() { <-r.slots }

// Overloads returns the times at which the receiver turned work away. Call it after Close.
func (w *Workload) Overloads() []history.Span { return w.receiver.overloads }

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	arrived := history.Now()
	body, err := io.ReadAll(request.Body)
	switch {
	case request.URL.Path == "/"+slowQueue:
		<-request.Context().Done()
		return
	case request.URL.Path != "/"+Queue: // the paused queue too, until its pause has reached every node
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	id := request.Header.Get("Delayd-Task-Id")
	attempt, _ := strconv.Atoi(request.Header.Get("Delayd-Attempt")) // a zero fails the checks
	due, _ := time.Parse(time.RFC3339, request.Header.Get("Delayd-Due-At"))
	number, _ := strconv.Atoi(id[min(len(id), len("order-")):])
	s := r.w.newOrder(number).script
	callback := history.Callback{
		At: arrived, Key: request.Header.Get("Webhook-Id"), Attempt: attempt, DueAt: history.Time(due.UnixMicro()),
		Garbled: err == nil && !bytes.Equal(body, payload(id, s)),
	}
	if attempt > 1 && s != failAlways && s != slowly {
		s = accept
	}
	if s == slowly {
		time.Sleep(Timeout / 4)
	}

	reply := httptest.NewRecorder()
	request.Body = io.NopCloser(bytes.NewReader(body))
	if r.enter() {
		// The work goes on after delayd has hung up, so that it can overlap the next attempt.
		r.inbox.ServeHTTP(reply, request.WithContext(context.WithValue(context.Background(), scriptKey{}, s)))
		r.leave()
	} else {
		reply.Code = http.StatusServiceUnavailable
	}
	switch s {
	case applyThenStall:
		sleepUntil(request.Context(), arrived.Add(2*Timeout))
	case applyThenFail:
		reply.Code = http.StatusInternalServerError
	}
	callback.Answer = cmp.Or(map[int]task.Result{
		http.StatusNoContent: task.Accepted, http.StatusTooEarly: task.Snoozed, http.StatusUnprocessableEntity: task.Refused,
	}[reply.Code], task.Failed)
	if until, err := time.Parse(time.RFC3339, reply.Header().Get("Delayd-Snooze")); err == nil {
		callback.SnoozeUntil = history.Time(until.UnixMicro())
	}
	callback.Answered = history.Now()
	r.w.Update(id, func(t *history.Task) { t.Callbacks = append(t.Callbacks, callback) })

	for name, values := range reply.Header() {
		w.Header()[name] = values
	}
	w.WriteHeader(reply.Code)
}

type scriptKey struct{}

// apply is the inbox's handler. It writes first, so that a failure has something to roll back.
func apply(ctx context.Context, tx *sql.Tx, m inbox.Message) error {
	if _, err := tx.ExecContext(ctx, "INSERT INTO effects (task_id) VALUES (?)", m.TaskID); err != nil {
		return err
	}
	switch ctx.Value(scriptKey{}) {
	case failFirst, failAlways:
		return errors.New("out of luck")
	case snoozeFirst:
		return inbox.SnoozeUntil(time.Now().Add(time.Second))
	case refuseFirst:
		return inbox.Never(nil)
	default:
		return nil
	}
}
