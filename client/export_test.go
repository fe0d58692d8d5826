package client

// MaxSenders is maxSenders, for tests.
const MaxSenders = maxSenders

// WaitingSchedules counts a queue's calls that are not yet in a batch.
func (c *Client) WaitingSchedules(queue string) int {
	c.schedules.mu.Lock()
	defer c.schedules.mu.Unlock()
	return c.schedules.lines[queue].waiting.Len()
}

// UseNode makes the choice of node that is otherwise random.
func (c *Client) UseNode(index uint32) { c.nodes.current.Store(index) }
