//go:build !drill

package clock

import "time"

func localClock() func() time.Duration {
	start := time.Now()
	return func() time.Duration { return time.Since(start) }
}
