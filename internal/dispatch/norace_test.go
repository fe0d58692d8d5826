//go:build !race

package dispatch

import "testing"

const defaultSeeds, defaultMinutes = 2, 500

func long(*testing.T) {}
