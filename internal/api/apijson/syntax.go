package apijson

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"unicode/utf8"

	"github.com/delayd/delayd/internal/task"
)

// wholeBody stands for a path in an error that is about no one field.
const wholeBody = "body"

var plainKey = regexp.MustCompile(`^[\w-]{1,64}$`)

// wellFormed returns the one JSON value in data, or nothing if data is blank.
func wellFormed(data []byte) (json.RawMessage, error) {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	// encoding/json would quietly replace bad bytes. UTF-16 with no mark shows by its zeros.
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return nil, task.Invalid(wholeBody, "is not UTF-8 text; save or send it as UTF-8, uncompressed")
	}
	value := bytes.TrimSpace(data)
	if len(value) == 0 || json.Valid(data) {
		return value, nil
	}
	err := json.Unmarshal(data, new(json.RawMessage))
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	if !ok {
		return nil, err
	}
	read := data[:syntax.Offset]
	line := 1 + bytes.Count(read, []byte("\n"))
	column := utf8.RuneCount(read[bytes.LastIndexByte(read, '\n')+1:])
	culprit, _ := utf8.DecodeRune(data[max(0, syntax.Offset-1):])
	problem := err.Error()
	if culprit >= utf8.RuneSelf && culprit != utf8.RuneError {
		problem = "invalid character " + task.Quote(string(culprit)) // encoding/json names only its first byte
	}
	return nil, task.Invalid(wholeBody, "is not JSON at line %d, column %d: %s; "+
		`send one object such as {"id": "order-1"}, with plain double quotes, no comments and no comma before } or ]`, line, column, problem)
}

type member struct {
	key   string
	value json.RawMessage // its own copy of the exact bytes
}

// membersOf splits a well-formed object, keeping repeated keys.
func membersOf(path string, value json.RawMessage) ([]member, error) {
	// PHP writes an empty object as []. An empty filter selects every task, which an empty list may not mean.
	if value[0] == '[' && len(bytes.TrimSpace(value[1:])) == 1 && path != "filter" {
		return nil, nil
	}
	if value[0] != '{' {
		return nil, wrongType(path, value, "an object, in { }")
	}
	object := json.NewDecoder(bytes.NewReader(value))
	if _, err := object.Token(); err != nil {
		return nil, err
	}
	var members []member
	for object.More() {
		key, err := object.Token()
		if err != nil {
			return nil, err
		}
		next := member{key: key.(string)}
		if err := object.Decode(&next.value); err != nil {
			return nil, err
		}
		members = append(members, next)
	}
	return members, nil
}

func isNull(value json.RawMessage) bool { return value[0] == 'n' }

func isNumber(value json.RawMessage) bool {
	return value[0] == '-' || '0' <= value[0] && value[0] <= '9'
}

// wrongType names the type and never the value, which may be a secret.
func wrongType(path string, value json.RawMessage, wanted string) error {
	kinds := map[byte]string{'{': "an object", '[': "a list", '"': "a string", 't': "true", 'f': "false", 'n': "null"}
	kind, ok := kinds[value[0]]
	if !ok {
		kind = "a number"
	}
	return task.Invalid(path, "is %s; give %s", kind, wanted)
}
