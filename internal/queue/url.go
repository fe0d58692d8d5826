package queue

import (
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/delayd/delayd/internal/task"
)

// CheckURL refuses what is not an absolute URL of one of the schemes, without quoting it.
func CheckURL(field, text string, schemes ...string) error {
	if loosePassword.MatchString(text) {
		return task.Invalid(field, "has an @ after a #, / or ?, so its host is in doubt; in a password write those as %%23, %%2F and %%3F, and after the host write @ as %%40")
	}
	u, err := url.Parse(text)
	if err != nil || !slices.Contains(schemes, u.Scheme) || u.Hostname() == "" || strings.Contains(text, " ") || len(text) > maxSettings {
		return task.Invalid(field, "must be a URL that starts with %s://host, with spaces and any special characters in a password %%-escaped",
			strings.Join(schemes, "://host or "))
	}
	if u.Port() == "" {
		return nil
	}
	return checkPort(field, u.Port())
}

func checkPort(field, text string) error {
	if port, err := strconv.ParseUint(text, 10, 16); err != nil || port == 0 {
		return task.Invalid(field, "has an impossible port; give one from 1 to 65535")
	}
	return nil
}

// loosePassword finds a password with a #, / or ? that is not escaped. That character ends the host, so "name:123#secret@host"
// parses as the host "name" on port 123. The @ that follows gives it away, unless it is where one is usual:
// deeper in the path or at its start, or in the value of a parameter.
var loosePassword = regexp.MustCompile(`^\w+://(` +
	`.*#.*` + // in the fragment, which is never sent
	`|[^/?\[]*:[^/?]*/[^/?]+` + // in the first segment of the path
	`|[^/?\[]*:[^?]*\?[^=]*` + // in the query
	`)@`)
