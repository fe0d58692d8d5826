package task

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Dead tasks are grouped by their last error and the gist of the reply: its
// words, with # for each id or number. A gist holds nothing that JSON escapes,
// so the store can find it in a history's text.
const (
	// gistSize is well below excerptSize, so that where an excerpt was cut seldom shows.
	gistSize  = 150
	gistMark  = " | "
	emptyGist = "(other)"
)

var (
	escapes = regexp.MustCompile(`\\(u[0-9a-fA-F]{4}|[nrt])`)
	// An id is a word with a digit, or a long one in hexadecimal. A run of them, such as a time or a list, is one.
	idRuns   = regexp.MustCompile(`([\w-]*(\d|[a-fA-F]{8})[\w-]*[^\p{L}\w]*)+`)
	notWords = regexp.MustCompile(`[^\p{L}\p{M}#_]+`)
)

func gistOf(reply, id string) string {
	text := escapes.ReplaceAllStringFunc(reply, func(escape string) string {
		unquoted, _ := strconv.Unquote(`"` + escape + `"`) // half of a surrogate pair is left out
		return unquoted
	})
	if len(id) > 3 { // a shorter one may be part of any word
		text = strings.ReplaceAll(text, id, "0")
	}
	text = idRuns.ReplaceAllString(strings.ReplaceAll(text, "#", " "), " # ")
	text = strings.TrimSpace(notWords.ReplaceAllString(text, " "))
	return strings.TrimSpace(strings.ToValidUTF8(text[:min(len(text), gistSize)], ""))
}

// gist returns that of the reply which the task died of, until it is tried again.
func (t *Task) gist() string {
	at := slices.IndexFunc(t.History, func(e Event) bool { return e.Gist != "" })
	if at < 0 {
		return ""
	}
	return t.History[at].Gist
}

// GroupName names the tasks that share a last error and a gist, which may be empty.
func GroupName(lastError, gist string) string { return lastError + gistMark + cmp.Or(gist, emptyGist) }

// SplitGroupName is the inverse of GroupName.
func SplitGroupName(name string) (lastError, gist string, ok bool) {
	at := strings.LastIndex(name, gistMark)
	if at < 0 {
		return "", "", false
	}
	lastError, gist = name[:at], name[at+len(gistMark):]
	if gist == emptyGist {
		return lastError, "", true
	}
	return lastError, gist, gist != ""
}
