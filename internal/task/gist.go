package task

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Dead tasks are grouped by their last error and the gist of the reply: its
// words and error codes, with # for each other id or number. A gist holds nothing
// that JSON escapes, so the store can find it in a history's text.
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
	// An error code is a short number under a name that says so, as in "code":5001 or errno=-12. An order_code is none.
	errorCodes = regexp.MustCompile(`(?i)\b((?:(?:err|error|ret|result|return|resp|status|sub|biz)_?)?code|errno|error|status|ret)` +
		`["']?\s*[:=>]\s*["']?-?([a-z_]{0,12}\d{1,6})(?:[^\w.:-]|$)`)
)

func gistOf(reply, id string) string {
	text := escapes.ReplaceAllStringFunc(reply, func(escape string) string {
		unquoted, _ := strconv.Unquote(`"` + escape + `"`) // half of a surrogate pair is left out
		return unquoted
	})
	if len(id) > 3 { // a shorter one may be part of any word
		text = strings.ReplaceAll(text, id, "0")
	}
	var words []string
	from := 0
	for _, at := range errorCodes.FindAllStringSubmatchIndex(text, -1) {
		words, from = append(words, wordsOf(text[from:at[0]]), text[at[2]:at[3]], text[at[4]:at[5]]), at[5]
	}
	text = strings.Join(strings.Fields(strings.Join(append(words, wordsOf(text[from:])), " ")), " ")
	return strings.TrimSpace(strings.ToValidUTF8(text[:min(len(text), gistSize)], ""))
}

func wordsOf(text string) string {
	return notWords.ReplaceAllString(idRuns.ReplaceAllString(strings.ReplaceAll(text, "#", " "), " # "), " ")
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
