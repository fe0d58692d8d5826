package tally

import (
	"bytes"
	"encoding/json"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/target"
	"github.com/delayd/delayd/internal/task"
)

func TestPercentiles(t *testing.T) {
	l, due := NewLedger(), time.Now()
	for n := range int64(1000) {
		l.Expect(n, due)
		l.Arrive(n, due.Add(time.Duration(1000-n)*time.Millisecond))
	}
	s := l.Summary()
	assert.Equal(t, Summary{
		Expected: 1000, Delivered: 1000, P50: 500 * time.Millisecond, P99: 990 * time.Millisecond, Max: time.Second,
		First: due.Add(time.Millisecond), Last: due.Add(time.Second),
	}, s)
	assert.NoError(t, s.Check(true))
}

func TestBrokenPromisesAreCounted(t *testing.T) {
	due := time.Now()
	for name, c := range map[string]struct {
		happens func(*Ledger)
		want    [4]int // lost, early, repeated, after a cancel
	}{
		"on the instant":             {func(l *Ledger) { l.Arrive(1, due) }, [4]int{}},
		"lost":                       {func(*Ledger) {}, [4]int{1, 0, 0, 0}},
		"a nanosecond early":         {func(l *Ledger) { l.Arrive(1, due.Add(-1)) }, [4]int{0, 1, 0, 0}},
		"a far-off task instead":     {func(l *Ledger) { l.Arrive(2, due) }, [4]int{1, 1, 0, 0}},
		"repeated":                   {func(l *Ledger) { l.Arrive(1, due); l.Arrive(1, due) }, [4]int{0, 0, 1, 0}},
		"prevented":                  {func(l *Ledger) { l.Cancel(1, true) }, [4]int{}},
		"sent after being prevented": {func(l *Ledger) { l.Cancel(1, true); l.Arrive(1, due) }, [4]int{0, 0, 0, 1}},
		"said to be prevented":       {func(l *Ledger) { l.Arrive(1, due); l.Cancel(1, true) }, [4]int{0, 0, 0, 1}},
		"cancelled too late":         {func(l *Ledger) { l.Cancel(1, false); l.Arrive(1, due) }, [4]int{}},
	} {
		t.Run(name, func(t *testing.T) {
			l := NewLedger()
			l.Expect(1, due)
			c.happens(l)
			s := l.Summary()
			assert.Equal(t, c.want, [4]int{s.Lost, s.Early, s.Repeated, s.AfterCancel})
			assert.Equal(t, c.want != [4]int{}, s.Check(true) != nil)
			assert.Equal(t, c.want[0] > 0, s.Check(false) != nil)
		})
	}
}

func TestWaitOutlastsASlowSystemButNotASilentOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, due := NewLedger(), time.Now().Add(time.Minute)
		for n := range int64(5) {
			l.Expect(n, due)
		}
		for n := range int64(4) {
			time.AfterFunc(time.Minute+time.Duration(n+1)*9*time.Second, func() { l.Arrive(n, time.Now()) })
		}
		require.NoError(t, l.Wait(t.Context(), 10*time.Second))
		assert.Equal(t, 1, l.Summary().Lost)
		assert.WithinDuration(t, due.Add(46*time.Second), time.Now(), time.Second)
	})
}

func TestReceiverTakesOnlyWholePayloads(t *testing.T) {
	numbers := make(chan int64, 3)
	addr, err := Receive(t.Context(), "127.0.0.1:0", func(n int64, _ time.Time) { numbers <- n })
	require.NoError(t, err)
	for _, n := range []int64{7, 123456789} {
		payload := Payload(n)
		require.Len(t, payload, 200)
		require.True(t, json.Valid(payload))
		response, err := http.Post("http://"+addr, "application/json", bytes.NewReader(payload))
		require.NoError(t, err)
		assert.Equal(t, http.StatusNoContent, response.StatusCode)
		assert.Equal(t, n, <-numbers)
	}
	damaged := Payload(8)
	damaged[150] = '!'
	_, err = http.Post("http://"+addr, "application/json", bytes.NewReader(damaged))
	assert.Error(t, err)
	assert.Empty(t, numbers)
}

func TestReceiverNamesEachTaskOfABatch(t *testing.T) {
	numbers := make(chan int64, 2)
	addr, err := Receive(t.Context(), "127.0.0.1:0", func(n int64, _ time.Time) { numbers <- n })
	require.NoError(t, err)
	to := target.Factory{}.New(&queue.Queue{Settings: queue.Settings{HTTP: &queue.HTTPTarget{URL: "http://" + addr}}.WithDefaults()})
	defer to.Close()
	report := to.(task.BatchTarget).DeliverBatch(t.Context(), []task.Attempt{
		{Task: &task.Task{Key: "A", ContentType: "application/json", Payload: Payload(7)}},
		{Task: &task.Task{Key: "B", ContentType: "application/json", Payload: Payload(8)}},
	})
	require.Equal(t, []task.Result{task.Accepted, task.Accepted}, []task.Result{report.Named["A"].Result, report.Named["B"].Result})
	assert.Equal(t, []int64{7, 8}, []int64{<-numbers, <-numbers})
}
