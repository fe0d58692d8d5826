package target

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/task"
)

var unavailableStatuses = []int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}

// judge says what an HTTP reply means. The status line is the answer: a body
// that breaks off matters only to success_when.
func judge(response *http.Response, body body, when *queue.SuccessWhen, now task.Millis) task.Report {
	if values := response.Header["Delayd-Snooze"]; len(values) > 0 {
		snooze, err := parseSnooze(values[0], now)
		if err != nil {
			// Never a success: the receiver meant "not yet".
			return failed("Delayd-Snooze: %v", err)
		}
		return task.Report{Result: task.Snoozed, Snooze: snooze}
	}

	var report task.Report
	switch status := response.StatusCode; {
	case status/100 == 3:
		report = failed("HTTP %d: redirects are not followed; give the queue the final URL", status)
	case status/100 != 2:
		report = failed("%s", strings.TrimSpace(fmt.Sprintf("HTTP %d %s", status, http.StatusText(status))))
		report.Unavailable = slices.Contains(unavailableStatuses, status)
	case when == nil:
		return task.Report{Result: task.Accepted}
	default:
		mismatch := body.mismatch(when)
		if mismatch == "" {
			return task.Report{Result: task.Accepted}
		}
		report = failed("success_when: %s", mismatch)
		if body.err != nil {
			report = unanswered(body.err)
		}
	}
	if strings.EqualFold(response.Header.Get("Delayd-Retry"), "never") {
		report.Result, report.Unavailable = task.Refused, false
	}
	report.RetryAfter = parseRetryAfter(response.Header.Get("Retry-After"), now)
	return report
}

// judgeBatch says what an HTTP reply to a batch means. A 2xx is a success only for the tasks that its body names.
// A never or a snooze in a header decides nothing: it may come from a receiver that took the batch for one bad message.
func judgeBatch(response *http.Response, body body, now task.Millis) task.BatchReport {
	report := task.BatchReport{Rest: judge(response, body, nil, now)}
	switch report.Rest.Result {
	case task.Refused, task.Snoozed:
		report.Rest = failed(`HTTP %d: the reply named no task, so the never or snooze in its header does not count; `+
			`answer with "results", upgrade the receiver's library, or clear the queue's max_batch`, response.StatusCode)
		report.Rest.RetryAfter = parseRetryAfter(response.Header.Get("Retry-After"), now)
	case task.Accepted:
		var err error
		switch report.Named, err = body.results(now); {
		case err == nil:
			report.Rest = leftOut
		case body.err != nil:
			report.Rest = unanswered(body.err)
		default:
			report.Rest = failed("%v", err)
		}
	default:
	}
	report.Rest.Status = response.StatusCode
	for key, named := range report.Named {
		named.Status = response.StatusCode
		report.Named[key] = named
	}
	return report
}

func parseSnooze(text string, now task.Millis) (task.When, error) {
	// Only a time has a colon.
	if !strings.Contains(text, ":") {
		delay, err := task.ParseDuration(text)
		if err != nil {
			return task.When{}, err
		}
		return task.When{Delay: delay}, task.When{Delay: delay}.Check(now)
	}
	at, err := http.ParseTime(text)
	if err != nil {
		if at, err = task.ParseTime(text); err != nil {
			return task.When{}, err
		}
	}
	return task.At(at), task.At(at).Check(now)
}

var decimal = regexp.MustCompile(`^\d*\.?\d+$`)

func parseRetryAfter(text string, now task.Millis) time.Duration {
	if decimal.MatchString(text) {
		seconds, _ := strconv.ParseFloat(text, 64) // too large a number gives infinity
		return time.Duration(min(seconds, task.MaxDelay.Seconds()) * float64(time.Second))
	}
	if at, err := http.ParseTime(text); err == nil {
		return at.Sub(now.Time())
	}
	return 0
}
