//go:build race

package dispatch

// SQLite is some twenty times slower under the race detector.
const defaultSeeds, defaultMinutes = 1, 15
