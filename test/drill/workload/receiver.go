package workload

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/delayd/delayd/inbox"
	"github.com/delayd/delayd/internal/conn/pgsql"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/test/drill/history"
)

// receiver records each callback and its answer. Effects go through the inbox.
type receiver struct {
	*httptest.Server
	w                 *Workload
	inbox, batchInbox http.Handler
	// workersInbox is for the tasks that workers pass on, which have no signature.
	workersInbox http.Handler
	slots        chan struct{} // one for each transaction under way
	line         chan struct{} // one for each of the lined queue's workers
	door         *door         // of the refusing queue
	down         atomic.Bool   // for the guarded queue

	mu        sync.Mutex
	overloads []history.Span
	hung      []history.Time
}

func (r *receiver) urlOf(queue string) string {
	if queue == refusingQueue {
		return "http://" + r.door.addr + "/" + queue
	}
	return r.URL + "/" + queue
}

// openDoor serves the refusing queue until the drill's process ends.
func (r *receiver) openDoor() error {
	listener, err := r.door.open()
	if err == nil {
		go func() { _ = r.Config.Serve(listener) }() // a failure leaves tasks unfinished, which the checks see
	}
	return err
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

// Hung returns the times at which the fair queue's backlog sent requests. Call it after Close.
func (w *Workload) Hung() []history.Time { return w.receiver.hung }

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	arrived := history.Now()
	body, err := io.ReadAll(request.Body)
	queue := strings.TrimPrefix(request.URL.Path, "/")
	id := request.Header.Get("Delayd-Task-Id")
	switch {
	case queue == fairQueue && inBacklog(id):
		r.mu.Lock()
		r.hung = append(r.hung, arrived)
		r.mu.Unlock()
		<-request.Context().Done()
		return
	case queue == slowQueue:
		<-request.Context().Done()
		return
	case queue == deadQueue, queue == pausedQueue: // the latter until its pause has reached every node
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	case queue == batchQueue:
		r.serveBatch(w, request, arrived, body)
		return
	case queue == pullQueue:
		leased, _ := strconv.ParseInt(request.Header.Get(leasedHeader), 10, 64) // a zero is early
		arrived = history.Time(leased)
	}
	attempt, _ := strconv.Atoi(request.Header.Get("Delayd-Attempt")) // a zero fails the checks
	due, _ := time.Parse(time.RFC3339, request.Header.Get("Delayd-Due-At"))
	o := r.w.newOrder(queue, id)
	s, payload := o.script.on(attempt), o.recognise(body)
	callback := history.Callback{
		At: arrived, Key: request.Header.Get("Webhook-Id"), Attempt: attempt, DueAt: history.Time(due.UnixMicro()),
		Payload: payload, Garbled: err == nil && payload == "",
	}

	reply, scripts := httptest.NewRecorder(), map[string]script{callback.Key: s}
	request.Body = io.NopCloser(bytes.NewReader(body))
	switch {
	case s == always503, queue == guardedQueue && r.down.Load():
		reply.Code = http.StatusServiceUnavailable
	case s == always429:
		reply.Code = http.StatusTooManyRequests
	case s == alwaysStall:
		sleepUntil(request.Context(), arrived.Add(2*Timeout))
		reply.Code = http.StatusGatewayTimeout
	case queue == linedQueue:
		// A worker serves a request even if its caller has left the line.
		r.line <- struct{}{}
		done := history.Now().Add(lineWork)
		r.perform(r.inbox, scripts, reply, request)
		sleepUntil(context.Background(), done)
		<-r.line
	case queue == pullQueue:
		r.perform(r.workersInbox, scripts, reply, request)
	default:
		r.perform(r.inbox, scripts, reply, request)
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

// perform takes a request through an inbox. The scripts are by key.
func (r *receiver) perform(in http.Handler, scripts map[string]script, reply *httptest.ResponseRecorder, request *http.Request) {
	all, stallUntil := slices.Collect(maps.Values(scripts)), history.Now().Add(2*Timeout)
	var dawdle time.Duration
	for _, s := range all {
		dawdle = max(dawdle, s.dawdles())
	}
	time.Sleep(dawdle)
	if r.enter() {
		// The work goes on after delayd has hung up, so that it can overlap the next attempt.
		in.ServeHTTP(reply, request.WithContext(context.WithValue(context.Background(), scriptsKey{}, scripts)))
		r.leave()
	} else {
		reply.Code = http.StatusServiceUnavailable
	}
	if slices.Contains(all, applyThenStall) {
		sleepUntil(request.Context(), stallUntil)
	}
	if slices.Contains(all, applyThenFail) {
		reply.Code = http.StatusInternalServerError
	}
}

type scriptsKey struct{}

func (w *Workload) applyOne(ctx context.Context, tx *sql.Tx, m inbox.Message) error {
	return w.apply(ctx, tx, []inbox.Message{m})
}

// apply is the inbox's handler. It writes first, so that a failure has something to roll back.
func (w *Workload) apply(ctx context.Context, tx *sql.Tx, messages []inbox.Message) error {
	var values []any
	for _, m := range messages {
		values = append(values, m.Queue, m.TaskID, bytes.Contains(m.Payload, []byte(history.Replacement)))
	}
	insert := "INSERT INTO effects (queue, task_id, replaced) VALUES (?, ?, ?)" + strings.Repeat(", (?, ?, ?)", len(messages)-1)
	if w.postgres {
		insert = pgsql.Number(insert)
	}
	if _, err := tx.ExecContext(ctx, insert, values...); err != nil {
		return err
	}
	for _, m := range messages {
		switch ctx.Value(scriptsKey{}).(map[string]script)[m.Key] {
		case failFirst, failAlways, failSlowly:
			return errors.New("out of luck")
		case snoozeFirst:
			return inbox.SnoozeUntil(time.Now().Add(time.Second))
		case refuseFirst:
			return inbox.Never(nil)
		}
	}
	return nil
}
