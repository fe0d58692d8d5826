//go:build !race

package dispatch

const defaultSeeds, defaultMinutes = 4, 500
