package target

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/task"
)

// replyLimit is how much of a reply is read, and how much is unpacked. A longer one costs only its connection.
const replyLimit = 64 << 10

var byteOrderMark = []byte("\uFEFF")

// body is the start of an HTTP reply's body.
type body struct {
	text   []byte
	err    error  // why it broke off
	packed string // the Content-Encoding that could not be undone, if any
}

// readBody unpacks a body, since some servers compress unasked. One that is
// not what its Content-Encoding says, such as "UTF-8", is taken as it came.
func readBody(response *http.Response, limit int64) (b body) {
	b.text, b.err = io.ReadAll(io.LimitReader(response.Body, limit))
	b.packed = strings.ToLower(response.Header.Get("Content-Encoding"))
	var unpacker io.Reader
	var err error
	switch b.packed {
	case "gzip", "x-gzip":
		var member *gzip.Reader
		member, err = gzip.NewReader(bytes.NewReader(b.text))
		if err == nil {
			member.Multistream(false) // PHP may add a line break after it
		}
		unpacker = member
	case "deflate":
		unpacker, err = zlib.NewReader(bytes.NewReader(b.text))
	default:
		return b
	}
	if err != nil {
		return b
	}
	text, err := io.ReadAll(io.LimitReader(unpacker, limit))
	if err == nil {
		b.text, b.packed = text, ""
	}
	return b
}

func (b body) excerpt(secrets *strings.Replacer) string {
	const enough = 4 << 10 // spares a copy of the whole
	return task.Excerpt(secrets.Replace(string(b.text[:min(len(b.text), enough)])))
}

// mismatch says how the body falls short of success_when, or returns "".
func (b body) mismatch(when *queue.SuccessWhen) string {
	text := bytes.TrimPrefix(b.text, byteOrderMark)
	var problem string
	switch {
	case when.Body == "":
		problem = checkField(text, when)
	case b.err != nil || len(b.text) == replyLimit || string(bytes.TrimSpace(text)) != when.Body:
		// The start of a reply proves nothing: "success" begins "success=false" too.
		problem = "the reply is not " + task.Quote(when.Body)
	}
	if problem == "" {
		return ""
	}
	return problem + b.packing()
}

// packing is what to add to a complaint about a body that could not be unpacked.
func (b body) packing() string {
	if b.packed == "" {
		return ""
	}
	return fmt.Sprintf("; its Content-Encoding, %s, could not be unpacked", task.Quote(b.packed))
}

func checkField(text []byte, when *queue.SuccessWhen) string {
	var value, want any
	if err := json.Unmarshal(text, &value); err != nil {
		return "the reply is not JSON of at most 64 KiB"
	}
	for name := range strings.SplitSeq(when.Field, ".") {
		object, _ := value.(map[string]any)
		var found bool
		value, found = object[name]
		if !found {
			return fmt.Sprintf("the reply has no field %q", when.Field)
		}
	}
	if json.Unmarshal(when.Equals, &want) == nil && reflect.DeepEqual(value, want) {
		return ""
	}
	got, _ := json.Marshal(value) // it was just decoded
	return fmt.Sprintf("%q is %s, not %s", when.Field, got, when.Equals)
}
