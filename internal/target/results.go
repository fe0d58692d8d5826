package target

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// batchReplyLimit is replyLimit for a batch. It leaves a kilobyte for each result of the largest.
const batchReplyLimit = 1 << 20

// leftOut is the report for a task that a reply with results does not name.
var leftOut = failed(`the reply's "results" do not name this task's key; give a result for each task of a batch`)

// namedReports are the results of a batch, by key.
type namedReports map[string]task.Report

// add keeps a task from passing for done when the reply names it twice, and disagrees with itself.
func (n namedReports) add(key string, report task.Report) {
	if earlier, named := n[key]; !named || earlier.Result == task.Accepted {
		n[key] = report
	}
}

// judgeResult says what one result of a batch means. One that is unclear is a failure, never a success.
func judgeResult(r *delaydv1.DeliverBatchResponse_Result, now task.Millis) task.Report {
	failure := r.Error != nil || r.Never
	switch {
	case failure && (r.SnoozeFor != nil || r.SnoozeUntil != nil), r.SnoozeFor != nil && r.SnoozeUntil != nil:
		return failed("the result has more than one of error, snooze_for and snooze_until; keep one, or none for a success")
	case r.SnoozeFor != nil:
		return snoozeFor(r.SnoozeFor, now)
	case r.SnoozeUntil != nil:
		return snoozeUntil(r.SnoozeUntil, now)
	case !failure:
		return task.Report{Result: task.Accepted}
	}
	report := failed("%s", r.GetError())
	if report.Error == "" {
		report.Error = "the result's error is empty; give a reason, or leave error out for a success"
	}
	if r.Never {
		report.Result = task.Refused
	}
	return report
}

func snoozeFor(delay *durationpb.Duration, now task.Millis) task.Report {
	return snoozed(task.When{Delay: delay.AsDuration()}, delay.CheckValid(), now)
}

func snoozeUntil(at *timestamppb.Timestamp, now task.Millis) task.Report {
	return snoozed(task.At(at.AsTime()), at.CheckValid(), now)
}

func snoozed(when task.When, invalid error, now task.Millis) task.Report {
	if err := errors.Join(invalid, when.Check(now)); err != nil {
		return failed("snooze: %v", err) // never a success: the receiver meant "not yet"
	}
	return task.Report{Result: task.Snoozed, Snooze: when}
}

// jsonResult is one result of an HTTP reply. It is read field by field, so that a mistake in it fails only its own task.
type jsonResult map[string]json.RawMessage

// results reads the body of a 2xx reply to a batch.
func (b body) results(now task.Millis) (namedReports, error) {
	var reply struct {
		Results []jsonResult `json:"results"`
	}
	switch err := json.Unmarshal(bytes.TrimPrefix(b.text, byteOrderMark), &reply); {
	case err != nil && len(b.text) == batchReplyLimit:
		return nil, errors.New("the reply is over 1 MiB; shorten its errors")
	case err != nil || reply.Results == nil:
		return nil, errors.New(`the reply to a batch must be JSON like {"results": [{"key": "…"}]}; answer so, or clear the queue's max_batch` + b.packing())
	}
	named := make(namedReports, len(reply.Results))
	for _, fields := range reply.Results {
		result, err := fields.read()
		if err != nil {
			named.add(result.Key, failed("%v", err))
		} else {
			named.add(result.Key, judgeResult(result, now))
		}
	}
	return named, nil
}

// read takes what an ack takes. An unknown field is an error, since {"key": "…", "failed": true}
// must not pass for a success. The key is read even then, and the error is the same every time.
func (j jsonResult) read() (result *delaydv1.DeliverBatchResponse_Result, err error) {
	result = &delaydv1.DeliverBatchResponse_Result{}
	var blamed string
	for name, value := range j {
		if problem := readField(result, name, value); problem != nil && (err == nil || name < blamed) {
			blamed, err = name, fmt.Errorf("the result's field %s: %w", task.Quote(name), problem)
		}
	}
	return result, err
}

func readField(into *delaydv1.DeliverBatchResponse_Result, name string, value json.RawMessage) (err error) {
	if string(value) == "null" {
		return nil
	}
	switch name {
	case "id": // it may be sent back, but the key decides
	case "key":
		into.Key, err = readString(value)
	case "error":
		into.Error = new(string)
		*into.Error, err = readString(value)
	case "never":
		if json.Unmarshal(value, &into.Never) != nil {
			err = errors.New("must be true or false")
		}
	case "snooze_for", "snoozeFor":
		var delay time.Duration
		delay, err = task.ParseDuration(string(bytes.Trim(value, `"`)))
		into.SnoozeFor = durationpb.New(delay)
	case "snooze_until", "snoozeUntil":
		var at time.Time
		text, _ := readString(value) // anything else is no time either
		at, err = task.ParseTime(text)
		into.SnoozeUntil = timestamppb.New(at)
	default:
		err = errors.New("is unknown; use key, error, never, snooze_for or snooze_until")
	}
	return err
}

func readString(value json.RawMessage) (text string, err error) {
	if json.Unmarshal(value, &text) != nil {
		return "", errors.New("must be a string")
	}
	return text, nil
}
