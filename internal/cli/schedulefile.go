package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/delayd/delayd/internal/api/apijson"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// parseSchedules reads and checks the "schedules:" of a queue in a file.
func parseSchedules(field any) (schedules []*delaydv1.Schedule, err error) {
	list, isList := field.([]any)
	if !isList && field != nil {
		return nil, errors.New(`schedules: must be a list, in which each schedule starts with "- name:"`)
	}
	for i, fields := range list {
		s := &delaydv1.Schedule{}
		data, err := json.Marshal(fields)
		if err == nil {
			err = apijson.Unmarshal(data, s)
		}
		if err == nil {
			err = apijson.RuleOf(s).Check(s.Name, s.Payload, task.MillisOf(time.Now()))
		}
		if err == nil && s.IfEtag != nil {
			err = errors.New("if_etag is not a setting; remove it")
		}
		if err != nil {
			return nil, fmt.Errorf("schedules[%d]: %w", i, err)
		}
		if slices.ContainsFunc(schedules, func(other *delaydv1.Schedule) bool { return other.Name == s.Name }) {
			return nil, fmt.Errorf("schedules: %q is there twice; keep one", s.Name)
		}
		schedules = append(schedules, s)
	}
	return schedules, nil
}

// isSchedule tells a schedule from other mappings, such as headers, that may have a key named payload.
func isSchedule(node *yaml.Node) bool {
	for key := range slices.Chunk(node.Content, 2) {
		if slices.Contains([]string{"cron", "every", "<<"}, key[0].Value) {
			return true
		}
	}
	return false
}

// checkNumbers refuses the numbers of a payload that YAML would change: it reads 010 as 8, and rounds a long id.
func checkNumbers(node *yaml.Node) error {
	tag := node.ShortTag()
	rounded := tag == "!!float" && !strings.ContainsAny(node.Value, ".eE")
	if node.Kind == yaml.ScalarNode && (tag == "!!int" || tag == "!!float") && (rounded || !json.Valid([]byte(node.Value))) {
		return fmt.Errorf("line %d: payload: %s would not arrive as it is written; put quotes around it, or write it as a plain number", node.Line, task.Quote(node.Value))
	}
	if node.Kind == yaml.AliasNode && lostItsType(node.Alias) {
		return fmt.Errorf("line %d: payload: the numbers and booleans of *%s would arrive as text; write them here, or put the anchor on a schedule's payload", node.Line, node.Value)
	}
	for _, child := range node.Content {
		if err := checkNumbers(child); err != nil {
			return err
		}
	}
	return nil
}

// lostItsType reports whether asWritten has made text of a number or a boolean in a node.
func lostItsType(node *yaml.Node) bool {
	if node.Kind == yaml.ScalarNode {
		plain := yaml.Node{Kind: yaml.ScalarNode, Value: node.Value}
		return node.Style == 0 && node.Tag == "!!str" && slices.Contains([]string{"!!int", "!!float", "!!bool"}, plain.ShortTag())
	}
	for i, child := range node.Content {
		if isKey := node.Kind == yaml.MappingNode && i%2 == 0; !isKey && lostItsType(child) {
			return true
		}
	}
	return false
}

func (a *app) applySchedules(ctx context.Context, e queueEntry, dryRun bool) error {
	for _, s := range e.schedules {
		s.Queue, s.Etag = e.queue.Name, "" // the file decides, even if it was copied from an older version
		apply := a.putSchedule
		if dryRun {
			apply = a.trySchedule
		}
		if s.Paused {
			a.note("a file does not pause a schedule; for that: delayd schedule pause %s %s", s.Queue, s.Name)
		}
		if err := apply(ctx, s); err != nil {
			return fmt.Errorf("schedule %s: %w", s.Name, err)
		}
	}
	return nil
}

// pruneSchedules deletes the schedules of a queue that its entry leaves out, or without prune only names them.
func (a *app) pruneSchedules(ctx context.Context, e queueEntry, prune, dryRun bool) error {
	listed := map[string]bool{}
	for _, s := range e.schedules {
		listed[s.Name] = true
	}
	err := a.eachSchedulePage(ctx, e.queue.Name, func(page *delaydv1.ListSchedulesResponse) error {
		for _, s := range page.Schedules {
			var err error
			switch {
			case listed[s.Name]:
			case !prune:
				a.note("schedule %s of %s is not in the file, and stays; --prune deletes it", s.Name, s.Queue)
			case dryRun:
				err = a.show(&delaydv1.DeleteScheduleResponse{}, func() { a.say("would delete schedule %s of %s", s.Name, s.Queue) })
			default:
				err = a.deleteSchedule(ctx, s.Queue, s.Name)
			}
			if err != nil && task.ReasonOf(err) != task.ScheduleNotFound {
				return fmt.Errorf("schedule %s: %w", s.Name, err)
			}
		}
		return nil
	})
	if dryRun && task.ReasonOf(err) == task.QueueNotFound {
		return nil
	}
	return err
}

func (a *app) trySchedule(ctx context.Context, s *delaydv1.Schedule) error {
	var old delaydv1.Schedule
	outcome := "would change"
	switch err := a.get(ctx, schedulePath(s.Queue, s.Name), &old); {
	case task.ReasonOf(err) == task.ScheduleNotFound, task.ReasonOf(err) == task.QueueNotFound:
		outcome = "would create"
	case err != nil:
		return err
	case apijson.RuleOf(&old) == apijson.RuleOf(s) && string(old.Payload) == strings.TrimSpace(string(s.Payload)):
		outcome = "unchanged"
	}
	return a.show(s, func() { a.say("%s schedule %s of %s", outcome, s.Name, s.Queue) })
}
