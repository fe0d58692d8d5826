package recurrence

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/task"
)

func at(t *testing.T, text string) task.Millis {
	parsed, err := task.ParseTime(text)
	require.NoError(t, err)
	return task.MillisOf(parsed)
}

func TestCronTimes(t *testing.T) {
	const newYork, london, lordHowe = "America/New_York", "Europe/London", "Australia/Lord_Howe"
	// Each list is a start, then the times that follow it.
	for name, c := range map[string]struct{ cron, zone, times string }{
		"New York gap":          {"30 2 * * *", newYork, "2030-03-09T02:30-05 2030-03-10T03:00-04 2030-03-11T02:30-04"},
		"New York gap, dense":   {"*/20 * * * *", newYork, "2030-03-10T01:40-05 2030-03-10T03:00-04 2030-03-10T03:20-04"},
		"New York repeat":       {"30 1 * * *", newYork, "2030-11-02T01:30-04 2030-11-03T01:30-04 2030-11-04T01:30-05"},
		"repeat, dense":         {"*/30 * * * *", newYork, "2030-11-03T01:00-04 2030-11-03T01:30-04 2030-11-03T01:00-05 2030-11-03T01:30-05 2030-11-03T02:00-05"},
		"repeat, hourly":        {"30 * * * *", newYork, "2030-11-03T00:30-04 2030-11-03T01:30-04 2030-11-03T01:30-05 2030-11-03T02:30-05"},
		"repeat, some hours":    {"30 0-5 * * *", newYork, "2030-11-03T00:30-04 2030-11-03T01:30-04 2030-11-03T02:30-05"},
		"repeat, half an hour":  {"45 * * * *", lordHowe, "2030-04-07T01:45+11 2030-04-07T01:45+10:30 2030-04-07T02:45+10:30"},
		"repeat, a day's last":  {"30 * 6 4 *", "America/Santiago", "2030-04-06T23:30-03 2030-04-06T23:30-04 2031-04-06T00:30-04"},
		"gap, hourly":           {"30 * * * *", newYork, "2030-03-10T01:30-05 2030-03-10T03:00-04 2030-03-10T03:30-04"},
		"from within a repeat":  {"30 1 * * *", newYork, "2030-11-03T01:10-05 2030-11-04T01:30-05"},
		"London gap":            {"30 1 * * *", london, "2030-03-30T01:30Z 2030-03-31T02:00+01 2030-04-01T01:30+01"},
		"London repeat":         {"30 1 * * *", london, "2030-10-26T01:30+01 2030-10-27T01:30+01 2030-10-28T01:30Z"},
		"Lord Howe gap":         {"15 2 * * *", lordHowe, "2030-10-05T02:15+10:30 2030-10-06T02:30+11 2030-10-07T02:15+11"},
		"Lord Howe past a gap":  {"45 2 * * *", lordHowe, "2030-10-05T02:45+10:30 2030-10-06T02:45+11"},
		"Lord Howe repeat":      {"45 1 * * *", lordHowe, "2030-04-06T01:45+11 2030-04-07T01:45+11 2030-04-08T01:45+10:30"},
		"Quartz":                {"0/20 0 12 ? * mon-fri", "", "2030-01-04T12:00:20Z 2030-01-04T12:00:40Z 2030-01-07T12:00Z"},
		"last Friday":           {"0 0 0 ? * FRIL", "", "2030-01-01T00:00Z 2030-01-25T00:00Z"},
		"third Friday":          {"0 0 0 ? * FRI#3", "", "2030-01-01T00:00Z 2030-01-18T00:00Z"},
		"last day":              {"0 0 0 L JUL ?", "", "2030-01-01T00:00Z 2030-07-31T00:00Z"},
		"Unix, either day":      {"0 0 8 * 1", "", "2030-01-01T00:00Z 2030-01-07T00:00Z 2030-01-08T00:00Z"},
		"leap day":              {"0 0 29 2 *", "", "2096-03-01T00:00Z 2104-02-29T00:00Z"},
		"every 60 minutes":      {"0 0/60 * * * ?", "", "2030-01-01T00:10Z 2030-01-01T01:00Z 2030-01-01T02:00Z"},
		"every 24 hours":        {"*/60 */24 * * *", "", "2030-01-01T00:10Z 2030-01-02T00:00Z 2030-01-03T00:00Z"},
		"every 24 minutes":      {"*/24 * * * *", "", "2030-01-01T00:10Z 2030-01-01T00:24Z 2030-01-01T00:48Z 2030-01-01T01:00Z"},
		"every year":            {"0 0 12 1/1 * ? *", "", "2030-01-30T12:00Z 2030-01-31T12:00Z 2030-02-01T12:00Z"},
		"one step from 30":      {"0 30/30 * * * ?", "", "2030-01-01T00:10Z 2030-01-01T00:30Z 2030-01-01T01:30Z"},
		"steps in a list":       {"5-10/20,40/30 * * * *", "", "2030-01-01T00:00Z 2030-01-01T00:05Z 2030-01-01T00:40Z 2030-01-01T01:05Z"},
		"every 12 months":       {"0 0 1 */12 *", "", "2030-01-01T00:00Z 2031-01-01T00:00Z"},
		"12 months, Quartz":     {"0 0 9 1 1/12 ?", "", "2030-01-01T09:00Z 2031-01-01T09:00Z"},
		"every other weekday":   {"0 0 9 ? * MON-FRI/2", "", "2030-01-01T00:00Z 2030-01-02T09:00Z 2030-01-04T09:00Z 2030-01-07T09:00Z"},
		"stored with a stray ?": {"0 12 * * ? *", "", "2030-01-01T00:00Z 2030-01-01T00:12Z"},
		"macro":                 {"@daily", "Asia/Shanghai", "2030-01-01T12:00Z 2030-01-02T00:00+08"},
	} {
		calendar, err := Rule{Cron: c.cron, TimeZone: c.zone}.Calendar()
		require.NoError(t, err, name)
		times := strings.Fields(c.times)
		for i, want := range times[1:] {
			assert.Equal(t, at(t, want).String(), calendar.Times(at(t, times[i])).String(), name)
		}
	}
}

func TestRefusals(t *testing.T) {
	for rule, message := range map[Rule]string{
		{}:                                      "one of them is required",
		{Cron: "* * * * *", Every: time.Hour}:   "keep one",
		{Every: 1500 * time.Millisecond}:        "whole seconds",
		{Every: -time.Second}:                   "from 1s",
		{Every: time.Hour, TimeZone: "CET"}:     "no effect",
		{Cron: "* * * * *", TimeZone: "Local"}:  "IANA",
		{Cron: "* * * * *", TimeZone: "Mars/X"}: "IANA",
		{Cron: "0 0 30 2 *"}:                    "never fires",
		{Cron: "0 0 12 ? * 2"}:                  "MON-FRI",
		{Cron: "0 0 12 ? * 6#3"}:                "FRI#3",
		{Cron: "0 0 12 1 * MON"}:                "both",
		{Cron: "0 12 */2 * MON"}:                "both",
		{Cron: "0 0 12 * * ? 2030"}:             "no year",
		{Cron: "0 12 * * ? *"}:                  `write "0 0 12 * * ?"`,
		{Cron: "0 12 ? * MON *"}:                `write "0 0 12 ? * MON"`,
		{Cron: "? 12 * * *"}:                    "write * there",
		{Cron: "*/90 * * * *"}:                  "not understood",
		{Cron: "0 0 12 ? * */2"}:                "MON-FRI",
		{Cron: "61 * * * *"}:                    "not understood",
		{Cron: ", * * * *"}:                     "no value",
		{Cron: "@every 1s"}:                     "as every",
		{Cron: "TZ=UTC * * * * *"}:              "time_zone",
		{Every: time.Hour, ContentType: "x"}:    "content_type",
	} {
		assert.ErrorContains(t, rule.Check("name", nil, at(t, "2030-01-01T00:00Z")), message, "%+v", rule)
	}
}

func TestTheLastTimesOfALongDowntime(t *testing.T) {
	calendar, err := Rule{Cron: "* * * * JAN ?"}.Calendar()
	require.NoError(t, err)
	last := calendar.Times.Last(at(t, "2030-01-01T00:00:00.5Z"), at(t, "2031-06-01T00:00Z"), 1000)
	require.Len(t, last, 1000)
	assert.Equal(t, at(t, "2031-01-31T23:59:59Z"), last[999])
}
