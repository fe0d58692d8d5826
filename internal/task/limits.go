package task

import (
	"cmp"
	"mime"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// The limits of the API.
const (
	MaxQueueName   = 64
	MaxID          = 128
	MaxPayload     = 256 << 10
	MaxRequest     = 4 << 20
	MaxBatch       = 1000
	MaxContentType = 128
	MaxDelay       = 3653 * Day // ten years, with their leap days

	// EarliestTime is the year 2000. A time before it is some language's zero value, or seconds where milliseconds were meant.
	EarliestTime Millis = 946684800000
)

// DefaultContentType is that of a payload that names none.
const DefaultContentType = "application/json"

// CheckQueueName refuses what cannot be a queue's name.
func CheckQueueName(field, name string) error { return checkName(field, name, MaxQueueName, "._-") }

// CheckID refuses what cannot be the id of a task or an operation.
func CheckID(field, id string) error { return checkName(field, id, MaxID, "._-:") }

// CheckOptionalID is CheckID for a field that may be left out.
func CheckOptionalID(field, id string) error {
	if id == "" {
		return nil
	}
	return CheckID(field, id)
}

func checkName(field, name string, most int, marks string) error {
	if name == "" {
		return Invalid(field, "is required")
	}
	if len(name) > most {
		return Refuse(LimitExceeded, "%s: is %d bytes long; shorten it to %d or fewer", field, len(name), most)
	}
	for i, c := range name {
		plain := c < utf8.RuneSelf && (unicode.IsLetter(c) || unicode.IsDigit(c))
		if !plain && (i == 0 || !strings.ContainsRune(marks, c)) {
			return Invalid(field, "%s cannot have %q there; use A-Z a-z 0-9 %s, starting with a letter or digit",
				Quote(name), c, strings.Join(strings.Split(marks, ""), " "))
		}
	}
	return nil
}

// Check refuses a time that is outside the limits.
func (w When) Check(now Millis) error {
	switch {
	case w.At == 0 && w.Delay < 0:
		return Invalid("delay", "is negative; use 0s to fire now")
	case w.At == 0 && w.Delay > MaxDelay:
		return Refuse(LimitExceeded, "delay: is over 10 years; give a shorter one")
	case w.At != 0 && w.At < EarliestTime:
		return Invalid("due_at", "%s is before 2000, which looks like an unset value; give the real time, or a delay", w.At)
	case w.At > now.Add(MaxDelay):
		return Refuse(LimitExceeded, "due_at: %s is over 10 years away; give a nearer time", w.At)
	}
	return nil
}

// At returns the When for an instant. The Unix epoch stays an instant, for Check to refuse.
func At(t time.Time) When {
	if m := MillisOf(t); m != 0 {
		return When{At: m}
	}
	return When{At: 1}
}

// Check refuses a spec that is outside the limits.
func (s *Spec) Check(now Millis) error {
	if err := cmp.Or(CheckID("id", s.ID), CheckOptionalID("request_id", s.RequestID)); err != nil {
		return err
	}
	if len(s.Payload) > MaxPayload {
		return Refuse(LimitExceeded, "payload: is %d bytes, over the limit of 256 KiB; send a reference to the data instead", len(s.Payload))
	}
	if s.ContentType != "" && s.ContentType != DefaultContentType {
		kind, _, err := mime.ParseMediaType(s.ContentType)
		if err != nil || !strings.Contains(kind, "/") || len(s.ContentType) > MaxContentType || !IsHeaderValue(s.ContentType) {
			return Invalid("content_type", `%s is not a media type of at most %d bytes, such as "text/plain"`, Quote(s.ContentType), MaxContentType)
		}
	}
	return s.When.Check(now)
}

// IsHeaderValue reports whether text can be sent in a header as it is.
func IsHeaderValue(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}
