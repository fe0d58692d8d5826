package backend

import (
	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/internal/task"
)

const (
	// queuesInTurn is how many queues one goroutine reads, so that a round takes about as many round trips however many there are.
	queuesInTurn = 20
	mostReaders  = 500
)

// ReadEach calls read for every queue, for several at once if there are many, and returns the first error.
func ReadEach(queues []task.QueueNum, read func(i int, queue task.QueueNum) error) error {
	var readers errgroup.Group
	readers.SetLimit(min(1+len(queues)/queuesInTurn, mostReaders))
	for i, queue := range queues {
		readers.Go(func() error { return read(i, queue) })
	}
	return readers.Wait()
}
