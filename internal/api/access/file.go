package access

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/delayd/delayd/internal/task"
)

// The file is read node by node, because the decoder's own errors quote the
// text. Errors here give a line and nothing from it: any of it may be a token.

var syntaxLine = regexp.MustCompile(`^yaml: (line \d+: )`)

// parseFile returns fixed and the file's tokens.
func parseFile(text []byte, fixed []*token) ([]*token, error) {
	root, err := onlyDocument(text)
	if err != nil {
		return nil, err
	}
	top, err := fieldsOf(root, "tokens")
	if err != nil {
		return nil, err
	}
	list := top["tokens"]
	if list == nil || list.Kind != yaml.SequenceNode {
		return nil, at(root, `tokens: must be a list, each entry starting with "- "; for none, write "tokens: []"`)
	}
	tokens := slices.Clone(fixed)
	for _, entry := range list.Content {
		t, err := parseToken(entry)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(tokens, func(other *token) bool { return other.digest == t.digest }) {
			return nil, at(entry, "token: is the same as an earlier one or the --admin-token; give each its own")
		}
		tokens = append(tokens, t)
	}
	return tokens, nil
}

func onlyDocument(text []byte) (root *yaml.Node, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New(`the file is empty; for no tokens, write "tokens: []"`)
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			line := strings.TrimPrefix(syntaxLine.FindString(err.Error()), "yaml: ")
			return nil, errors.New(line + "not valid YAML; save it as UTF-8, indent with spaces and not tabs, and quote values that start with a mark")
		case document.Content[0].Tag == "!!null":
		case root != nil:
			return nil, at(&document, "a second document starts here; put every token in one list")
		default:
			root = document.Content[0]
		}
	}
}

func parseToken(entry *yaml.Node) (*token, error) {
	fields, err := fieldsOf(entry, "name", "token", "role", "queue_prefixes", "bulk")
	if err != nil {
		return nil, err
	}
	for _, name := range []string{"name", "token", "role"} {
		if textOf(fields[name]) == "" {
			return nil, at(entry, "%s: is required, as one piece of text; quote it if it starts with a mark", name)
		}
	}
	t := &token{name: textOf(fields["name"]), role: role(slices.Index(roleNames, strings.ToLower(textOf(fields["role"]))))}
	if utf8.RuneCountInString(t.name) > 60 || strings.ContainsFunc(t.name, unicode.IsControl) {
		return nil, at(fields["name"], "name: must be one line of at most 60 characters")
	}
	if t.role < read {
		return nil, at(fields["role"], "role: must be read, work, write or admin")
	}
	if t.digest, err = digestOf(textOf(fields["token"])); err != nil {
		return nil, at(fields["token"], "token: %v", err)
	}
	if fields["bulk"] != nil {
		var bulk bool
		if textOf(fields["bulk"]) == "" || yaml.Unmarshal([]byte(strings.ToLower(textOf(fields["bulk"]))), &bulk) != nil {
			return nil, at(fields["bulk"], "bulk: must be true or false")
		}
		t.noBulk = !bulk
	}
	if prefixes := fields["queue_prefixes"]; prefixes != nil {
		t.prefixes, err = parsePrefixes(prefixes)
	}
	return t, err
}

func parsePrefixes(list *yaml.Node) (prefixes []string, err error) {
	items := list.Content
	if textOf(list) != "" {
		items = []*yaml.Node{list}
	} else if list.Kind != yaml.SequenceNode || len(items) == 0 {
		return nil, at(list, "queue_prefixes: lists nothing; write [order-, refund-], or leave it out for every queue")
	}
	for _, item := range items {
		prefix := textOf(resolved(item))
		if task.CheckQueueName("", prefix) != nil {
			return nil, at(item, "queue_prefixes: each must be the start of a queue's name, with no *; write [order-, refund-], or leave it out for every queue")
		}
		prefixes = append(prefixes, prefix)
	}
	return prefixes, nil
}

// fieldsOf refuses an unknown field: a misspelt queue_prefixes must never open every queue.
func fieldsOf(mapping *yaml.Node, known ...string) (map[string]*yaml.Node, error) {
	mapping = resolved(mapping)
	if mapping.Kind != yaml.MappingNode {
		return nil, at(mapping, `expected "field: value" for %s`, strings.Join(known, ", "))
	}
	fields := map[string]*yaml.Node{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		switch name := pair[0].Value; {
		case !slices.Contains(known, name):
			return nil, at(pair[0], "unknown field; here there can be only %s", strings.Join(known, ", "))
		case fields[name] != nil:
			return nil, at(pair[0], "%s: is given twice; keep one", name)
		default:
			fields[name] = resolved(pair[1])
		}
	}
	return fields, nil
}

func resolved(node *yaml.Node) *yaml.Node {
	if node.Alias != nil {
		return node.Alias
	}
	return node
}

// textOf returns a scalar as it was typed, so that 007 stays 007, and "" for anything else.
func textOf(node *yaml.Node) string {
	if node == nil || node.Kind != yaml.ScalarNode || node.Tag == "!!null" {
		return ""
	}
	return strings.TrimSpace(node.Value)
}

func at(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", node.Line, fmt.Sprintf(format, args...))
}
