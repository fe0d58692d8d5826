package client

import "github.com/delayd/delayd/internal/task/merge"

// MaxSenders is how many RPCs a queue has in flight.
const MaxSenders = merge.MaxSenders

// WaitingSchedules counts a queue's calls that are not yet in a batch.
func (c *Client) WaitingSchedules(queue string) int { return c.schedules.Waiting(queue) }

// UseNode makes the choice of node that is otherwise random.
func (c *Client) UseNode(index uint32) { c.nodes.current.Store(index) }
