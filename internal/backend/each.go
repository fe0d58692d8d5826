package backend

import (
	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/internal/task"
)

// mostReaders is how many queues are read at once. The store lets such reads share a statement.
const mostReaders = 500

// ReadEach calls read for every queue, side by side, and returns the first error.
func ReadEach(queues []task.QueueNum, read func(i int, queue task.QueueNum) error) error {
	var readers errgroup.Group
	readers.SetLimit(mostReaders)
	for i, queue := range queues {
		readers.Go(func() error { return read(i, queue) })
	}
	return readers.Wait()
}
