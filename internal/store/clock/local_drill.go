//go:build drill

package clock

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"
)

// localClock is off by the duration, such as "-1m", in the file that
// DELAYD_CLOCK_SKEW_FILE names. Rewriting the file steps the clock.
func localClock() func() time.Duration {
	var (
		start  = time.Now()
		mu     sync.Mutex
		readAt time.Time
		skew   time.Duration
	)
	return func() time.Duration {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(readAt) > 50*time.Millisecond {
			text, _ := os.ReadFile(os.Getenv("DELAYD_CLOCK_SKEW_FILE"))
			if d, err := time.ParseDuration(strings.TrimSpace(string(text))); err == nil && d != skew {
				skew = d
				fmt.Fprintln(os.Stderr, "the clock is now off by", d) // the drill's evidence
			}
			readAt = time.Now()
		}
		return time.Since(start) + skew
	}
}
