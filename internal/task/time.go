package task

import (
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"time"
)

// Millis is an instant on the store's clock, in Unix milliseconds. 0 means none.
type Millis int64

// MillisOf rounds t up, so that nothing is ever early.
func MillisOf(t time.Time) Millis {
	return Millis(t.Add(time.Millisecond - 1).UnixMilli())
}

// Add returns m+d, rounded up.
func (m Millis) Add(d time.Duration) Millis {
	sum := m + Millis(d/time.Millisecond)
	if d%time.Millisecond > 0 {
		sum++
	}
	return sum
}

// Sub returns the time from earlier to m.
func (m Millis) Sub(earlier Millis) time.Duration {
	return time.Duration(m-earlier) * time.Millisecond
}

// Time returns m in UTC.
func (m Millis) Time() time.Time { return time.UnixMilli(int64(m)).UTC() }

// String returns m in RFC 3339.
func (m Millis) String() string { return m.Time().Format("2006-01-02T15:04:05.000Z07:00") }

// When is a time as a caller gives it: a delay from now, or an instant.
type When struct {
	Delay time.Duration
	At    Millis // if not 0, Delay is ignored
}

// From returns the instant that w means at now.
func (w When) From(now Millis) Millis {
	if w.At != 0 {
		return w.At
	}
	return now.Add(w.Delay)
}

// Day is the largest unit of a duration.
const Day = 24 * time.Hour

var (
	durationTerm  = regexp.MustCompile(`^(\d{1,20}(?:\.\d{0,20})?|\.\d{1,20}) ?(ns|us|µs|ms|s|m|h|d) ?`)
	durationUnits = map[string]time.Duration{
		"ns": time.Nanosecond, "us": time.Microsecond, "µs": time.Microsecond, "ms": time.Millisecond,
		"s": time.Second, "m": time.Minute, "h": time.Hour, "d": Day,
	}
	bareNumber = regexp.MustCompile(`^[\d.]+$`)
)

// ParseDuration reads "30m", "1h30m", "500ms", "1.5s" or "7d", rounding up to
// the nanosecond. Units are lower case, because "M" could mean months.
func ParseDuration(text string) (time.Duration, error) {
	rest := strings.TrimSpace(text)
	switch {
	case strings.HasPrefix(rest, "-"):
		return 0, fmt.Errorf("%s is negative; give a duration of 0s or more", Quote(text))
	case bareNumber.MatchString(rest):
		return 0, fmt.Errorf(`%s names no unit; add one, as in "30m", "1800s" or "500ms"`, Quote(text))
	}
	sum := new(big.Rat)
	for terms := 0; rest != "" || terms == 0; terms++ {
		term := durationTerm.FindStringSubmatch(rest)
		if term == nil || terms == len(durationUnits) {
			return 0, fmt.Errorf(`%s is not a duration; use the units ms, s, m, h and d, as in "30m", "1h30m" or "7d"`, Quote(text))
		}
		number, _ := new(big.Rat).SetString(term[1]) // the pattern admits only decimals
		sum.Add(sum, number.Mul(number, big.NewRat(int64(durationUnits[term[2]]), 1)))
		rest = rest[len(term[0]):]
	}
	nanos, remainder := new(big.Int).QuoRem(sum.Num(), sum.Denom(), new(big.Int))
	nanos.Add(nanos, big.NewInt(int64(remainder.Sign())))
	if !nanos.IsInt64() {
		return 0, fmt.Errorf("%s is too long; the limit is 10 years", Quote(text))
	}
	return time.Duration(nanos.Int64()), nil
}

// FormatDuration writes d as a person would: "7d", "1h30m", "1.5s", "500ms".
func FormatDuration(d time.Duration) string {
	if d <= 0 {
		return d.String()
	}
	var text strings.Builder
	for _, unit := range []string{"d", "h", "m"} {
		if size := durationUnits[unit]; d >= size {
			fmt.Fprintf(&text, "%d%s", d/size, unit)
			d %= size
		}
	}
	if d > 0 {
		text.WriteString(d.String())
	}
	return text.String()
}

// ParseTime reads an RFC 3339 time, with a T or a space after the date.
func ParseTime(text string) (time.Time, error) {
	const example = `as in "2030-01-02T15:04:05Z" or "2030-01-02T23:04:05+08:00"`
	clean := strings.ToUpper(strings.TrimSpace(text))
	if date := len(time.DateOnly); len(clean) > date && clean[date] == ' ' {
		clean = clean[:date] + "T" + clean[date+1:]
	}
	// Java leaves out zero seconds, strftime's %z has no colon, and Ruby puts a space before the zone.
	for _, clock := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04"} {
		for _, zone := range []string{"Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " UTC"} {
			if t, err := time.Parse(clock+zone, clean); err == nil {
				return t, nil
			}
		}
		if _, err := time.Parse(clock, clean); err == nil {
			return time.Time{}, fmt.Errorf("%s has no time zone; add an offset, %s", Quote(text), example)
		}
	}
	return time.Time{}, fmt.Errorf("%s is not an RFC 3339 time with a zone; write it %s", Quote(text), example)
}
