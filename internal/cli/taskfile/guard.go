package taskfile

import (
	"regexp"
	"strings"
)

// guardMark, before a value, keeps a spreadsheet from reading it as anything but text.
const guardMark = "'"

const month = `(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|nov(ember)?|dec(ember)?)`

// needsGuard matches a formula, a number, a date, a time, a truth value or NULL. It matches
// them behind marks too, so that text which starts with a mark of its own comes back whole.
var needsGuard = regexp.MustCompile(`(?i)^'*\s*([=+\-@＝＋－＠]|(` +
	`[\d.($€£¥][\d\s.,:/et+%()-]*([ap]m?)?|(\d+[-. /]?)?` + month + `[-., /\d]*|true|false|(?-i:NULL|\\N))\s*$)`)

func guard(text string) string {
	if needsGuard.MatchString(text) {
		return guardMark + text
	}
	return text
}

func guardID(id string) string {
	if totalLabel.MatchString(id) || mangledNumber.MatchString(id) {
		return guardMark + id
	}
	return guard(id)
}

func unguard(text string) string {
	if strings.HasPrefix(text, guardMark) && needsGuard.MatchString(text) {
		return text[len(guardMark):]
	}
	return text
}

// cutTextMark takes '007 or ="007" down to 007, for a value that cannot start with a mark of its own.
func cutTextMark(text string) (value string, marked bool) {
	if strings.HasPrefix(text, `="`) {
		return strings.TrimSuffix(text[len(`="`):], `"`), true
	}
	return strings.CutPrefix(text, guardMark)
}
