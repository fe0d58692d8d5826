package store

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/store/sqldb"
)

func TestBatcher(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		flushed, outcome := make(chan []int, 10), make(chan error)
		b := Batcher[string, int]{Flush: func(_ string, items []int) error {
			flushed <- items
			return <-outcome
		}}
		call := func(item, bytes int) <-chan error {
			result := make(chan error, 1)
			go func() { result <- b.Do(t.Context(), "q", []int{item}, bytes) }()
			synctest.Wait()
			return result
		}

		lone := call(1, 0)
		assert.Equal(t, []int{1}, <-flushed, "a lone call waits for nobody")
		second, third := call(2, sqldb.StatementBytes), call(3, 0)
		assert.Equal(t, errLineFull, <-call(4, lineBytes))
		outcome <- nil
		assert.NoError(t, <-lone)
		assert.Equal(t, []int{2, 3}, <-flushed, "those that came meanwhile share a flush")

		abandoned, stalled := call(5, 0), errors.New("stalled")
		time.Sleep(lineWait + time.Second)
		outcome <- stalled
		assert.Equal(t, []error{stalled, stalled, stalled}, []error{<-second, <-third, <-abandoned})
		synctest.Wait()
		assert.Empty(t, flushed, "what waited too long is never written")
		assert.Empty(t, b.lines)
	})
}

func TestFlushesOverlapOnlyForEnoughItems(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sizes, release := make(chan int, 10), make(chan struct{})
		b := Batcher[string, int]{Overlap: 1, Flush: func(_ string, items []int) error {
			sizes <- len(items)
			<-release
			return nil
		}}
		for _, size := range []int{1, worthACommit - 1, 1, worthACommit, 2} {
			go func() { assert.NoError(t, b.Do(t.Context(), "q", make([]int, size), 0)) }()
			synctest.Wait()
		}
		assert.Equal(t, []int{1, worthACommit, 0}, []int{<-sizes, <-sizes, len(sizes)})
		close(release)
		synctest.Wait()
		assert.Equal(t, worthACommit+2, <-sizes)
		assert.Empty(t, b.lines)
	})
}

func TestTheLineGoesOnWithoutAFlushThatIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := Batcher[string, time.Duration]{Patience: time.Second, Flush: func(_ string, takes []time.Duration) error {
			time.Sleep(takes[0])
			return nil
		}}
		began := time.Now()
		go func() { assert.NoError(t, b.Do(t.Context(), "q", []time.Duration{time.Minute}, 0)) }()
		synctest.Wait()
		assert.NoError(t, b.Do(t.Context(), "q", []time.Duration{0}, 0))
		assert.Equal(t, time.Second, time.Since(began))
		time.Sleep(time.Hour)
		synctest.Wait()
		assert.Empty(t, b.lines)
	})
}
