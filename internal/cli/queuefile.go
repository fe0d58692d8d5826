package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/delayd/delayd/internal/api/apijson"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

var variable = regexp.MustCompile(`\$\$\{|\$\{[^}]*\}?`)

// queueEntry is one queue of a file.
type queueEntry struct {
	queue        *delaydv1.Queue
	schedules    []*delaydv1.Schedule
	line         int
	namesSecrets bool
}

// parseQueueFile reads YAML documents that each hold "queues:", a bare list, or one queue.
func parseQueueFile(text io.Reader) (entries []queueEntry, err error) {
	documents := yaml.NewDecoder(text)
	for {
		var document yaml.Node
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("%w; indent with spaces, use no tab or no-break space, and put quotes around a value with *, { or a colon", err)
		}
		if err := asWritten(&document, false); err != nil {
			return nil, err
		}
		nodes, err := queueNodes(document.Content[0])
		if err != nil {
			return nil, err
		}
		for _, node := range nodes {
			e, err := parseQueue(node)
			if err != nil {
				return nil, fmt.Errorf("the queue at line %d: %w", node.Line, err)
			}
			if at := slices.IndexFunc(entries, func(other queueEntry) bool { return other.queue.Name == e.queue.Name }); at >= 0 {
				return nil, fmt.Errorf("queue %q is at line %d and again at line %d; keep one", e.queue.Name, entries[at].line, e.line)
			}
			entries = append(entries, e)
		}
	}
	if len(entries) == 0 {
		return nil, errors.New("has no queues; see delayd queue apply --help for an example")
	}
	return entries, nil
}

func queueNodes(top *yaml.Node) ([]*yaml.Node, error) {
	if top.Kind == yaml.SequenceNode || top.ShortTag() == "!!null" {
		return top.Content, nil
	}
	if top.Kind != yaml.MappingNode {
		return nil, fmt.Errorf(`line %d: expected "queues:" and a list`, top.Line)
	}
	var keys map[string]yaml.Node
	if err := top.Decode(&keys); err != nil {
		return nil, err
	}
	if _, single := keys["name"]; single {
		return []*yaml.Node{top}, nil
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if key != "queues" && !strings.HasPrefix(key, "x-") {
			return nil, fmt.Errorf(`%s is not a field at the top; start with "queues:", or with "name:" for one queue`, task.Quote(key))
		}
	}
	list := keys["queues"]
	if list.Kind != yaml.SequenceNode {
		return nil, errors.New(`queues: must be a list, in which each queue starts with "- name:"`)
	}
	return list.Content, nil
}

func parseQueue(node *yaml.Node) (queueEntry, error) {
	e := queueEntry{queue: &delaydv1.Queue{}, line: node.Line}
	if node.Kind != yaml.MappingNode {
		return e, errors.New(`must have fields, starting with "name:"`)
	}
	var fields map[string]any
	if err := node.Decode(&fields); err != nil {
		return e, err
	}
	schedules, err := parseSchedules(fields["schedules"])
	if err != nil {
		return e, err
	}
	e.schedules = schedules
	delete(fields, "schedules")
	data, err := json.Marshal(fields)
	if err != nil {
		return e, err
	}
	e.namesSecrets = fields["signing_secrets"] != nil || fields["signingSecrets"] != nil
	if err := apijson.Unmarshal(data, e.queue); err != nil {
		return e, err
	}
	if e.queue.IfEtag != nil || e.queue.DryRun != nil {
		return e, errors.New("if_etag and dry_run are not settings; remove them, and for a trial use --dry-run")
	}
	return e, task.CheckQueueName("name", e.queue.Name)
}

// asWritten fills in variables, and makes every scalar a string, so that YAML
// turns no "007" into 7 and no "1.10" into 1.1: the API's codec knows each field's
// type. Only success_when's "equals" and a schedule's payload can be of several types, and stay typed.
func asWritten(node *yaml.Node, typed bool) (err error) {
	if tag := node.ShortTag(); node.Kind == yaml.ScalarNode && tag != "!!null" && tag != "!!merge" {
		if !typed || tag == "!!timestamp" {
			node.Tag = "!!str"
		} else if node.Style == 0 && variable.MatchString(node.Value) {
			node.Tag = "" // unquoted, so its type is that of the variable's value
		}
		node.Value = variable.ReplaceAllStringFunc(node.Value, func(match string) string {
			if match == "$${" {
				return "${"
			}
			name, closed := strings.CutSuffix(match[2:], "}")
			value := os.Getenv(name)
			if !closed {
				err = fmt.Errorf("line %d: ${ has no closing }; for a plain ${ write $${", node.Line)
			} else if value == "" {
				err = fmt.Errorf("line %d: the environment variable %s is unset or empty; set it", node.Line, task.Quote(name))
			}
			return value
		})
	}
	for i, child := range node.Content {
		keepsType, isPayload := typed, false
		if node.Kind == yaml.MappingNode {
			key := node.Content[i-i%2].Value
			isPayload = i%2 == 1 && key == "payload" && isSchedule(node)
			keepsType = i%2 == 1 && (typed || key == "equals" || isPayload)
		}
		err = cmp.Or(err, asWritten(child, keepsType))
		if isPayload {
			err = cmp.Or(err, checkNumbers(child))
		}
	}
	return err
}
