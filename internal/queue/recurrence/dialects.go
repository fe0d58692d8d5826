package recurrence

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/delayd/delayd/internal/task"
)

// span is the values that a field of a cron expression can have.
type span struct{ first, last int }

var (
	// fieldValues go from the second to the month.
	fieldValues = []span{{0, 59}, {0, 59}, {0, 23}, {1, 31}, {1, 12}}

	steppedRange = regexp.MustCompile(`^(?:\*|(\d+)(?:-(\d+))?)/(\d+)$`)
)

// withoutIdleSteps writes a range whose first step leaves it, such as 30/30, as its start: Unix and Quartz read it so,
// and the library refuses it. A step longer than the field stays refused, since */90 does not mean every 90 minutes.
func (s span) withoutIdleSteps(field string) string {
	number := func(digits string, otherwise int) int {
		n, _ := strconv.Atoi(cmp.Or(digits, strconv.Itoa(otherwise))) // too many digits give the largest int
		return n
	}
	items := strings.Split(field, ",")
	for i, item := range items {
		parts := steppedRange.FindStringSubmatch(item)
		if parts == nil {
			continue
		}
		from, to, step := number(parts[1], s.first), number(parts[2], s.last), number(parts[3], 0)
		if from <= to && to <= s.last && step > to-from && step <= s.last-s.first+1 {
			items[i] = strconv.Itoa(from)
		}
	}
	return strings.Join(items, ",")
}

// checkQuestionMarks refuses a ? outside the day and the weekday, which shows that the fields are in another order.
// It is no part of parsing, so that a schedule that is stored with one goes on.
func checkQuestionMarks(expression string) error {
	fields := strings.Fields(expression)
	n := min(len(fields), 6)
	if n < 5 || !slices.Contains(fields[:n-3], "?") && fields[n-2] != "?" {
		return nil
	}
	mend := "write * there"
	if len(fields) == 6 && (fields[2] == "?") != (fields[4] == "?") {
		mend = "if this is AWS's form, with minutes first and the year last, write " + task.Quote("0 "+strings.Join(fields[:5], " "))
	}
	return task.Invalid("cron", "%s has a ? that is not the day or the weekday of [second] minute hour day month weekday; %s", task.Quote(expression), mend)
}
