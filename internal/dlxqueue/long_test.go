//go:build long

package dlxqueue

import "testing"

func TestOnQuorumQueues(t *testing.T) { testLadder(t, Quorum) }
