package task

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var durations = map[string]time.Duration{
	"30m": 30 * time.Minute, "1800s": 30 * time.Minute, "0.5h": 30 * time.Minute, ".5h": 30 * time.Minute,
	" 30 m\n": 30 * time.Minute, "030m": 30 * time.Minute, "1h30m": 90 * time.Minute, "1h 30m": 90 * time.Minute,
	"500ms": 500 * time.Millisecond, "7d": 7 * Day, "1.5d": 36 * time.Hour, "0s": 0, "08s": 8 * time.Second,
	"1.s": time.Second, "2us": 2000, "2µs": 2000, "0.1ns": 1, "0.3s": 300 * time.Millisecond,
	"9223372036854775807ns": math.MaxInt64,
}

func TestParseDuration(t *testing.T) {
	for text, want := range durations {
		got, err := ParseDuration(text)
		assert.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
}

func TestParseDurationNamesTheCause(t *testing.T) {
	for cause, texts := range map[string][]string{
		"names no unit":     {"30", "0", "1.5", " 30 "},
		"is negative":       {"-1s", " -30m"},
		"is too long":       {"9223372036854775808ns", "99999999999999999999d"},
		"is not a duration": {"", " ", "m", "30M", "1h30", "1w", "30min", "PT30M", "1,5h", "1e3s", "1h-5m", "00:30:00", "0x10s", strings.Repeat("1s", 9)},
	} {
		for _, text := range texts {
			_, err := ParseDuration(text)
			assert.ErrorContains(t, err, cause, text)
		}
	}
}

func TestFormatDuration(t *testing.T) {
	for want, d := range map[string]time.Duration{
		"0s": 0, "1ns": 1, "500ms": 500 * time.Millisecond, "1.5s": 1500 * time.Millisecond, "5m": 5 * time.Minute,
		"1h30m": 90 * time.Minute, "7d": 7 * Day, "1d1s": Day + time.Second, "1m5ms": time.Minute + 5*time.Millisecond,
	} {
		assert.Equal(t, want, FormatDuration(d))
	}
}

var times = map[string]string{
	"2030-01-02T15:04:05Z":           "2030-01-02T15:04:05Z",
	"2030-01-02t15:04:05z":           "2030-01-02T15:04:05Z",
	" 2030-01-02 15:04:05Z\n":        "2030-01-02T15:04:05Z",
	"2030-01-02T23:04:05+08:00":      "2030-01-02T15:04:05Z",
	"2030-01-02T23:04:05+0800":       "2030-01-02T15:04:05Z",
	"2030-01-02 23:04:05+08":         "2030-01-02T15:04:05Z",
	"2030-01-02 23:04:05 +0800":      "2030-01-02T15:04:05Z",
	"2030-01-02 23:04:05.5 +08:00":   "2030-01-02T15:04:05.5Z",
	"2030-01-02 15:04:05 UTC":        "2030-01-02T15:04:05Z",
	"2030-01-02T11:34-03:30":         "2030-01-02T15:04:00Z",
	"2030-01-02T15:04:05,25Z":        "2030-01-02T15:04:05.25Z",
	"2030-01-02T15:04:05.123456789Z": "2030-01-02T15:04:05.123456789Z",
}

func TestParseTime(t *testing.T) {
	for text, want := range times {
		got, err := ParseTime(text)
		assert.NoError(t, err, text)
		assert.Equal(t, want, got.UTC().Format(time.RFC3339Nano), text)
	}
}

func TestParseTimeNamesTheCause(t *testing.T) {
	for cause, texts := range map[string][]string{
		"has no time zone": {"2030-01-02T15:04:05", "2030-01-02 15:04:05.123", "2030-01-02T15:04"},
		"is not an RFC 3339 time": {
			"", "2030-01-02", "01/02/2030 15:04Z", "1893596645", "2030-02-30T15:04:05Z", "2030-01-02T24:00:00Z",
			"2030-01-02 15:04:05 CST", "2030-01-02T15:04:05 08:00",
		},
	} {
		for _, text := range texts {
			_, err := ParseTime(text)
			assert.ErrorContains(t, err, cause, text)
		}
	}
}

func FuzzParseDuration(f *testing.F) {
	for text := range durations {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := ParseDuration(text)
		if err != nil {
			return
		}
		require.GreaterOrEqual(t, d, time.Duration(0))
		again, err := ParseDuration(FormatDuration(d))
		require.NoError(t, err)
		require.Equal(t, d, again)
		if standard, err := time.ParseDuration(text); err == nil {
			require.LessOrEqual(t, (d - standard).Abs(), 10*time.Nanosecond) // it rounds each term down
		}
	})
}

func FuzzParseTime(f *testing.F) {
	for text := range times {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseTime(text)
		if standard, invalid := time.Parse(time.RFC3339, text); invalid == nil {
			require.NoError(t, err)
			require.True(t, standard.Equal(got))
		}
		if err == nil {
			require.False(t, MillisOf(got).Time().Before(got), "rounded down")
		}
	})
}
