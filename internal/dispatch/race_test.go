//go:build race

package dispatch

import "testing"

// SQLite is some twenty times slower under the race detector.
const defaultSeeds, defaultMinutes = 1, 10

// long marks a simulation of many tasks or minutes.
func long(t *testing.T) { t.Skip("too slow under the race detector; `make test` runs it without") }
