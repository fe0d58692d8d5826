package taskfile

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/task"
)

// ParseZone reads a zone's name, such as Asia/Shanghai or UTC, or an offset such as +08:00.
func ParseZone(text string) (*time.Location, error) {
	if t, err := time.Parse("Z07:00", text); err == nil {
		_, offset := t.Zone()
		return time.FixedZone(text, offset), nil
	}
	zone, err := time.LoadLocation(text)
	if err != nil || text == "" {
		return nil, errors.New("give a name such as Asia/Shanghai or UTC, or an offset such as +08:00")
	}
	return zone, nil
}

// when is the row's time, or its next attempt if that is later, as it is after a snooze or a failure.
// A SCHEDULED task has a later one only if it was postponed while overdue. So a time in the future has been edited, and counts.
func (r *Row) when(o Options) (task.When, error) {
	when, err := r.Due(o)
	now := task.MillisOf(time.Now())
	if err != nil || r.text(colNextAttemptAt) == "" || when.From(now) > now && strings.EqualFold(r.text(colState), task.Scheduled.String()) {
		return when, err
	}
	next, err := r.whenIn(colNextAttemptAt, o)
	if next.At > when.From(now) {
		when = next
	}
	return when, err
}

// HasTime reports whether the row gives a time, well written or not.
func (r *Row) HasTime() bool { return len(r.timesGiven()) > 0 }

func (r *Row) timesGiven() []column {
	return slices.DeleteFunc(slices.Clone(timeColumns), func(c column) bool { return r.text(c) == "" })
}

// Due returns the row's deadline, whatever it says of a next attempt.
func (r *Row) Due(o Options) (task.When, error) {
	given := r.timesGiven()
	if len(given) != 1 {
		return task.When{}, task.Invalid("due_at", "give exactly one of due_at, due_at_ms, delay and delay_ms; the row has %d", len(given))
	}
	return r.whenIn(given[0], o)
}

func (r *Row) whenIn(c column, o Options) (task.When, error) {
	text, _ := cutTextMark(r.text(c))
	when, err := parseWhen(c, text, o)
	if err != nil {
		return when, task.Invalid(c.String(), "%v", err)
	}
	return when, nil
}

func parseWhen(c column, text string, o Options) (task.When, error) {
	switch c {
	case colDueAt, colNextAttemptAt:
		t, err := parseTime(text, o)
		return task.At(t), err
	case colDelay:
		delay, err := task.ParseDuration(text)
		return task.When{Delay: delay}, err
	}
	millis, err := strconv.ParseUint(plainDigits(text), 10, 43) // up to 278 years, which a Duration holds
	switch {
	case err != nil:
		return task.When{}, fmt.Errorf("%s is not a number of milliseconds; write it in plain digits", task.Quote(text))
	case c == colDelayMS:
		return task.When{Delay: time.Duration(millis) * time.Millisecond}, nil
	}
	return task.At(time.UnixMilli(int64(millis))), nil
}

var withExponent = regexp.MustCompile(`^(\d)[.,](\d+)[eE]\+?(\d\d?)$`)

// plainDigits rewrites a whole number as a spreadsheet or a data frame writes it: 1800.0, or 1.800E+3.
// It leaves 1.8E+3 alone, since that may have been rounded.
func plainDigits(text string) string {
	if parts := withExponent.FindStringSubmatch(text); parts != nil {
		fraction := parts[2]
		if exponent, _ := strconv.Atoi(parts[3]); exponent <= len(fraction) && strings.Trim(fraction[exponent:], "0") == "" {
			return parts[1] + fraction[:exponent]
		}
	}
	return strings.TrimSuffix(text, ".0")
}

var (
	// The dates that can be read in one way only.
	dateLayouts  = []string{"2006-1-2", "2006/1/2", "2006.1.2", "2006年1月2日", "2-Jan-2006", "2 Jan 2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006"}
	clockLayouts = []string{" 15:04:05", "T15:04:05", " 15:04", "T15:04", " 3:04:05 PM", " 3:04 PM", " 15时4分5秒", " 15时4分"}
	// The layouts with the year last, for each DateOrder. Dots are used only with the day first.
	orderedLayouts = map[string][]string{"": {"2.1.2006"}, DayFirst: {"2/1/2006", "2-1-2006", "2.1.2006"}, MonthFirst: {"1/2/2006", "1-2-2006", "1.2.2006"}}
	yearLast       = regexp.MustCompile(`^\d\d?[/-]\d\d?[/-]\d+`)
)

func parseTime(text string, o Options) (time.Time, error) {
	if t, err := task.ParseTime(text); err == nil {
		return t, nil
	}
	clean := strings.ToUpper(strings.Join(strings.Fields(strings.Replace(text, "日", "日 ", 1)), " "))
	for _, date := range slices.Concat(dateLayouts, orderedLayouts[o.DateOrder]) {
		for _, clock := range clockLayouts {
			if wall, err := time.Parse(date+clock, clean); err == nil {
				return inZone(text, wall, o.Zone)
			}
		}
	}
	mend := "is not a date with a time of day; write it as in 2030-01-02 15:04:05 or 2030-01-02T15:04:05+08:00, or put Unix milliseconds in due_at_ms"
	switch {
	case !yearLast.MatchString(clean):
	case o.DateOrder == "":
		mend = "could have the day or the month first; add --date-order dmy or --date-order mdy"
	default:
		mend = "is not a date in the order " + o.DateOrder + " with a four-digit year and a time of day; check --date-order, or format the column as yyyy-mm-dd hh:mm:ss"
	}
	return time.Time{}, fmt.Errorf("%s %s", task.Quote(text), mend)
}

// inZone returns the one instant at which a zone's clocks show wall.
func inZone(text string, wall time.Time, zone *time.Location) (time.Time, error) {
	if zone == nil {
		return time.Time{}, fmt.Errorf("%s has no time zone; name it, as in --time-zone Asia/Shanghai or --time-zone UTC", task.Quote(text))
	}
	var instants []time.Time
	for _, near := range []time.Duration{-task.Day, task.Day} {
		_, offset := wall.Add(near).In(zone).Zone()
		t := wall.Add(-time.Duration(offset) * time.Second)
		_, offsetThen := t.In(zone).Zone()
		if offsetThen == offset && !slices.ContainsFunc(instants, t.Equal) {
			instants = append(instants, t)
		}
	}
	if len(instants) != 1 {
		return time.Time{}, fmt.Errorf("%s comes %d times in %s, as the clocks change; write it with its offset", task.Quote(text), len(instants), zone)
	}
	return instants[0], nil
}
