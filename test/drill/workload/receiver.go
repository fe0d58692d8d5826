package workload

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/delayd/delayd/inbox"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/test/drill/history"
)

// receiver records each callback and its answer. Effects go through the inbox.
type receiver struct {
	*httptest.Server
	w     *Workload
	inbox http.Handler
	// workersInbox is for the tasks that workers pass on, which have no signature.
	workersInbox http.Handler
	slots        chan struct{} // one for each transaction under way
	down         atomic.Bool   // for the guarded queue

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
	queue := strings.TrimPrefix(request.URL.Path, "/")
	switch queue {
	case slowQueue:
		<-request.Context().Done()
		return
	case deadQueue, pausedQueue: // the latter until its pause has reached every node
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	case pullQueue:
		leased, _ := strconv.ParseInt(request.Header.Get(leasedHeader), 10, 64) // a zero is early
		arrived = history.Time(leased)
	}
	id := request.Header.Get("Delayd-Task-Id")
	attempt, _ := strconv.Atoi(request.Header.Get("Delayd-Attempt")) // a zero fails the checks
	due, _ := time.Parse(time.RFC3339, request.Header.Get("Delayd-Due-At"))
	o := r.w.newOrder(queue, id)
	s, payload := o.script, o.recognise(body)
	callback := history.Callback{
		At: arrived, Key: request.Header.Get("Webhook-Id"), Attempt: attempt, DueAt: history.Time(due.UnixMicro()),
		Payload: payload, Garbled: err == nil && payload == "",
	}

	reply := httptest.NewRecorder()
	request.Body = io.NopCloser(bytes.NewReader(body))
	switch {
	case s == always503, queue == guardedQueue && r.down.Load():
		reply.Code = http.StatusServiceUnavailable
	case s == always429:
		reply.Code = http.StatusTooManyRequests
	case s == alwaysStall:
		sleepUntil(request.Context(), arrived.Add(2*Timeout))
		reply.Code = http.StatusGatewayTimeout
	case attempt == 1, s == failAlways, s == slowly:
		r.perform(s, reply, request)
	default:
		r.perform(accept, reply, request)
	}
	callback.Answer = cmp.Or(map[int]task.Result{
		http.StatusNoContent: task.Accepted, http.StatusTooEarly: task.Snoozed, http.StatusUnprocessableEntity: task.Refused,
	}[reply.Code], task.Failed)
	if until, err := time.Parse(time.RFC3339, reply.Header().Get("Delayd-Snooze")); err == nil {
		callback.SnoozeUntil = history.Time(until.UnixMicro())
	}
	callback.Answered = history.Now()
	r.w.Update(queue, id, func(t *history.Task) { t.Callbacks = append(t.Callbacks, callback) })

	for name, values := range reply.Header() {
		w.Header()[name] = values
	}
	w.WriteHeader(reply.Code)
}

// perform takes a callback through the inbox.
func (r *receiver) perform(s script, reply *httptest.ResponseRecorder, request *http.Request) {
	stallUntil := history.Now().Add(2 * Timeout)
	if s == slowly {
		time.Sleep(Timeout / 4)
	}
	in := r.inbox
	if request.URL.Path == "/"+pullQueue {
		in = r.workersInbox
	}
	if r.enter() {
		// The work goes on after delayd has hung up, so that it can overlap the next attempt.
		in.ServeHTTP(reply, request.WithContext(context.WithValue(context.Background(), scriptKey{}, s)))
		r.leave()
	} else {
		reply.Code = http.StatusServiceUnavailable
	}
	switch s {
	case applyThenStall:
		sleepUntil(request.Context(), stallUntil)
	case applyThenFail:
		reply.Code = http.StatusInternalServerError
	}
}

type scriptKey struct{}

// apply is the inbox's handler. It writes first, so that a failure has something to roll back.
func apply(ctx context.Context, tx *sql.Tx, m inbox.Message) error {
	replaced := bytes.Contains(m.Payload, []byte(history.Replacement))
	if _, err := tx.ExecContext(ctx, "INSERT INTO effects (queue, task_id, replaced) VALUES (?, ?, ?)", m.Queue, m.TaskID, replaced); err != nil {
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
