package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAGaugeIsFlatUnlessItRises(t *testing.T) {
	judge := func(afterHold bool, value func(sample int) int) error {
		g := gauge{name: "memory", afterHold: afterHold}
		for i := range samples {
			g.values = append(g.values, value(i))
		}
		return g.judge()
	}
	leak := func(i int) int { return 100 + 5*i }
	assert.NoError(t, judge(false, func(i int) int { return 20*min(i, 5) + i%3 }), "a warm-up and noise")
	assert.EqualError(t, judge(false, leak), "memory rose from 160 to 215")
	assert.Error(t, judge(false, func(i int) int {
		if i >= holdFrom && i < holdUntil {
			return 200
		}
		return 100
	}), "a rise only while the transaction is open")
	assert.NoError(t, judge(true, func(i int) int { return leak(min(i, holdUntil)) }), "growth that ends with the transaction")
	assert.Error(t, judge(true, leak))
}
