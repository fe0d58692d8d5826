package testenv_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/conn/dburl"
	"github.com/delayd/delayd/internal/testenv"
)

func TestTapStepsTheClockThatDelaydReads(t *testing.T) {
	t.Parallel()
	tap, url := testenv.Tap(t, testenv.MySQL(t))
	database, err := dburl.Parse(url)
	require.NoError(t, err)
	db := database.Open(1)
	defer db.Close()
	for _, offset := range []time.Duration{time.Hour, -time.Hour, 0} {
		tap.SetClock(offset)
		var now int64
		require.NoError(t, db.QueryRow("SELECT "+database.NowSQL()).Scan(&now))
		assert.WithinDuration(t, time.Now().Add(offset), time.UnixMilli(now), time.Minute)
	}
}
