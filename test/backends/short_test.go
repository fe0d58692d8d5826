//go:build !long

package backends_test

import "time"

const (
	// burstSize is more than a dispatcher buffers.
	burstSize = 5000
	// slack widens each promised time, because other packages' tests are starving these of CPU.
	slack = 15 * time.Second
)
