package recurrence

import (
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // for a machine or an image that has no time zones

	cron "github.com/netresearch/go-cron"

	"github.com/delayd/delayd/internal/task"
)

var (
	// The rarest day, a fifth Monday in February, comes within 40 years.
	parser = cron.MustNewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow |
		cron.Descriptor | cron.Extended | cron.DowOrDom).WithMaxSearchYears(40)

	numberedWeekday = regexp.MustCompile(`(^|[^#])\d`)
	namedRangeStep  = regexp.MustCompile(`(?i)[a-z]{3}-[a-z]{3}/\d+`)
	lastWeekday     = regexp.MustCompile(`(?i)(\w)L\b`) // Spring's FRIL, which the library spells FRI#L
)

// everyHour has a bit for each hour of the day.
const everyHour = 1<<24 - 1

// cronCalendar has the library count on a wall clock that knows no daylight saving, and places each reading in the zone itself.
func cronCalendar(expression, zoneName string) (Calendar, error) {
	zone, err := time.LoadLocation(zoneName)
	if err != nil || zoneName == "Local" {
		return Calendar{}, task.Invalid("time_zone", `%s is not a known zone; use an IANA name with its capitals, such as "Asia/Shanghai" or "UTC"`, task.Quote(zoneName))
	}
	spec, err := parseCron(expression)
	if err != nil {
		return Calendar{}, err
	}
	c := Calendar{zone: zone, hourly: spec.Hour&everyHour == everyHour}
	c.Times = func(after task.Millis) task.Millis {
		next := nextFirstShowing(spec, zone, after)
		if c.hourly {
			// A reading that is shown again has the offset from after the clocks went back, which is today's or tomorrow's.
			for _, day := range []time.Time{after.Time(), after.Time().Add(task.Day)} {
				next = nextWithOffset(spec, zone, offset(day, zone), after, next)
			}
		}
		return next
	}
	return c, nil
}

// nextFirstShowing returns the next instant at which a zone's clocks show one of spec's readings for the first time.
func nextFirstShowing(spec cron.Schedule, zone *time.Location, after task.Millis) task.Millis {
	for wall := spec.Next(after.Time().Add(offset(after.Time(), zone))); !wall.IsZero(); wall = spec.Next(wall) {
		if at := task.MillisOf(firstInstant(wall, zone)); at > after {
			return at
		}
	}
	return task.Forever
}

// nextWithOffset returns the first instant between two at which a zone has an offset and shows one of spec's readings, or else the later of the two.
func nextWithOffset(spec cron.Schedule, zone *time.Location, shift time.Duration, after, before task.Millis) task.Millis {
	for wall := spec.Next(after.Time().Add(shift)); !wall.IsZero() && task.MillisOf(wall.Add(-shift)) < before; wall = spec.Next(wall) {
		if at := wall.Add(-shift); offset(at, zone) == shift {
			return task.MillisOf(at)
		}
	}
	return before
}

func offset(at time.Time, zone *time.Location) time.Duration {
	_, seconds := at.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}

// firstInstant returns when a zone's clocks first show a reading, or jump over it.
func firstInstant(wall time.Time, zone *time.Location) time.Time {
	before, after := offset(wall.Add(-task.Day), zone), offset(wall.Add(task.Day), zone)
	for _, shift := range []time.Duration{before, after} {
		if at := wall.Add(-shift); offset(at, zone) == shift {
			return at
		}
	}
	gapEnd, _ := wall.Add(-before).In(zone).ZoneBounds()
	return gapEnd
}

func parseCron(expression string) (*cron.SpecSchedule, error) {
	refuse := func(format string, args ...any) (*cron.SpecSchedule, error) {
		return nil, task.Invalid("cron", "%s "+format, append([]any{task.Quote(expression)}, args...)...)
	}
	fields := strings.Fields(expression)
	if len(fields) == 7 && fields[6] == "*" {
		fields = fields[:6] // Quartz's "every year"
	}
	switch n := len(fields); {
	case strings.Contains(expression, "TZ="):
		return refuse("names a zone; give that as time_zone")
	case strings.Contains(expression, "@every"):
		return refuse("is an interval; give that as every")
	case n == 1 && fields[0][0] == '@':
	case n != 5 && n != 6:
		return refuse(`has %d fields; give five, as in "30 2 * * *", or six with seconds first, and no year`, n)
	default:
		day, weekday := fields[n-3], fields[n-1]
		switch both := restricts(day) && restricts(weekday); {
		case n == 6 && numberedWeekday.MatchString(namedRangeStep.ReplaceAllString(weekday, "")):
			return refuse("numbers its weekday, and 1 is MON in Spring but SUN in Quartz; use names, as in MON-FRI, FRI#3 or FRIL")
		case both && (n == 6 || day[0] == '*' || weekday[0] == '*'):
			return refuse("has both a day of the month and a weekday, which dialects combine differently; make one of them *, " +
				"and write MON#1 for a month's first Monday, or two schedules for either day")
		}
		for i, values := range fieldValues[6-n:] {
			fields[i] = values.withoutIdleSteps(fields[i])
		}
		fields[n-1] = lastWeekday.ReplaceAllString(weekday, "$1#L")
	}
	parsed, err := parser.Parse(strings.Join(fields, " "))
	if err != nil {
		return refuse("is not understood (%s); the fields are [second] minute hour day month weekday", task.Excerpt(err.Error()))
	}
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok || spec.Second == 0 || spec.Minute == 0 || spec.Hour == 0 {
		return refuse("has a field with no value; use * for any")
	}
	return spec, nil
}

func restricts(field string) bool { return field != "*" && field != "?" }
