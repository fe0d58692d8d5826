package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestADurationInTheLogHasAUnit(t *testing.T) {
	for format, want := range map[string]string{"json": `"took_ms":1.5}`, "text": "took=1.5ms"} {
		var out strings.Builder
		log, err := newLogger(&out, format, "info")
		require.NoError(t, err)
		log.Info("call", "took", 1500*time.Microsecond)
		assert.Contains(t, out.String(), want)
	}
}
