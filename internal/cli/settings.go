package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/delayd/delayd/internal/api/apijson"
	api "github.com/delayd/delayd/proto"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// object is a queue, or a part of one, as the REST API's JSON.
type object = map[string]any

// setting is one of a queue's settings, as queue.proto declares it.
type setting struct {
	protoreflect.FieldDescriptor
	group            string // "http" in "http.url", and "" at the top
	path, flag, help string
}

var settings = settingsIn("", (&delaydv1.Queue{}).ProtoReflect().Descriptor())

// shortFlags are the exceptions: any other flag is its setting's path, with dashes.
var shortFlags = map[string]string{
	"http.url": "url", "http.headers": "header", "http.success_when": "success-when", "signing_secrets": "signing-secret",
	"retry.max_attempts": "max-attempts", "retry.min_backoff": "min-backoff", "retry.max_backoff": "max-backoff",
}

// described has the comments of the .proto files, by message and field, which descriptors lack.
var described = func() (spec struct {
	Components struct{ Schemas map[string]schema }
}) {
	_ = json.Unmarshal(api.OpenAPI, &spec) // it is generated
	return spec
}().Components.Schemas

type schema struct {
	Properties map[string]struct{ Description string }
}

func settingsIn(group string, message protoreflect.MessageDescriptor) (found []setting) {
	for i := range message.Fields().Len() {
		field := message.Fields().Get(i)
		path := strings.TrimPrefix(group+"."+field.TextName(), ".")
		help := described[string(message.Name())].Properties[field.TextName()].Description
		switch {
		case path == "name" || strings.HasPrefix(help, "Output only.") || strings.HasPrefix(help, "Input only."):
		case group == "" && field.Message() != nil && field.Message().ParentFile() == message.ParentFile() && field.Message().Fields().Len() > 0:
			found = append(found, settingsIn(path, field.Message())...)
		default:
			flag := cmp.Or(shortFlags[path], strings.NewReplacer(".", "-", "_", "-").Replace(path))
			found = append(found, setting{field, group, path, flag, help})
		}
	}
	return found
}

// isSwitch reports whether the setting's flag takes no value: it is a boolean, or a target with no settings of its own.
func (s setting) isSwitch() bool {
	return s.Kind() == protoreflect.BoolKind || s.Message() != nil && s.Message().Fields().Len() == 0
}

// target returns the kind of target that the setting belongs to, or "".
func (s setting) target() string {
	switch {
	case strings.HasSuffix(string(s.Parent().Name()), "Target"):
		return s.group
	case s.Message() != nil && s.isSwitch():
		return s.path
	default:
		return ""
	}
}

// choosesTarget reports whether the setting is its target's address, which comes first.
func (s setting) choosesTarget() bool { return s.target() != "" && (s.Index() == 0 || s.group == "") }

// part returns the object of that name in o, which it adds if there is none. The name "" is o itself.
func part(o object, name string) object {
	if name == "" {
		return o
	}
	if o[name] == nil {
		o[name] = object{}
	}
	return o[name].(object)
}

// set takes what the setting's flag was given, each time that it was. The API's codec reads text as any type.
func (s setting) set(holder object, texts []string) (err error) {
	last := texts[len(texts)-1]
	number, notNumber := strconv.ParseFloat(strings.TrimSpace(last), 64)
	switch {
	case s.path == "http.headers":
		return addHeaders(part(holder, "headers"), texts)
	case s.path == "http.success_when":
		holder["success_when"], err = parseSuccessWhen(last)
	case s.choosesTarget() && s.isSwitch() && last != "true":
		return fmt.Errorf("--%s: takes no value; to leave it, name another target", s.flag)
	case s.choosesTarget() && s.isSwitch():
		holder[s.TextName()] = object{}
	case s.path == "retry.schedule":
		holder["schedule"] = strings.FieldsFunc(strings.Join(texts, ","), func(c rune) bool { return c == ',' || unicode.IsSpace(c) })
	case s.IsList():
		holder[s.TextName()] = texts
	case (s.Kind() == protoreflect.Int32Kind || s.Kind() == protoreflect.DoubleKind) && notNumber == nil && number == 0:
		// To the API a zero means the default, which is far from what it says.
		return fmt.Errorf("--%s: 0 could mean none or no limit; give 1 or more, use --unset %[1]s for the default, or delayd queue pause", s.flag)
	default:
		holder[s.TextName()] = last
	}
	return err
}

func addHeaders(headers object, lines []string) error {
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ":")
		if strings.TrimSpace(value) == "" {
			return errors.New(`--header: has no value; write it as "Name: value", or remove one with --unset header:Name`)
		}
		removeHeader(headers, name)
		headers[strings.TrimSpace(name)] = value
	}
	return nil
}

func removeHeader(headers object, name string) {
	maps.DeleteFunc(headers, func(kept string, _ any) bool { return strings.EqualFold(kept, strings.TrimSpace(name)) })
}

func parseSuccessWhen(text string) (object, error) {
	body, isBody := strings.CutPrefix(text, "body:")
	if isBody {
		return object{"body": body}, nil
	}
	field, value, _ := strings.Cut(text, "=")
	if value = strings.TrimSpace(value); value == "" || value[0] == '=' {
		return nil, errors.New(`--success-when: write it as FIELD=VALUE, such as code=0, status=ok or 'code="0"'; or as body:TEXT`)
	}
	when := object{"field": strings.TrimSpace(field), "equals": value}
	if json.Valid([]byte(value)) {
		when["equals"] = json.RawMessage(value)
	}
	return when, nil
}

func objectOf(q *delaydv1.Queue) (o object) {
	data, _ := apijson.Marshal(q) // it came as JSON
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	_ = decoder.Decode(&o)
	return o
}

// textsOf returns the settings that are set, by path, and those paths in their declared order.
func textsOf(q *delaydv1.Queue) (paths []string, texts map[string]string) {
	texts = map[string]string{}
	add := func(path string, value any) {
		if !slices.Contains([]any{nil, "", false, json.Number("0")}, value) && texts[path] == "" {
			paths, texts[path] = append(paths, path), fmt.Sprint(value)
		}
	}
	shown := objectOf(q)
	for _, s := range settings {
		switch value := part(shown, s.group)[s.TextName()].(type) {
		case []any:
			add(s.path, strings.Trim(fmt.Sprint(value), "[]"))
		case object:
			if s.isSwitch() {
				add(s.path, true)
			}
			if s.path == "http.success_when" && value["equals"] != nil {
				equals, _ := json.Marshal(value["equals"])
				add(s.path, fmt.Sprintf("%s=%s", value["field"], equals))
				continue
			}
			for _, key := range slices.Sorted(maps.Keys(value)) {
				add(s.path+"."+key, value[key])
			}
		default:
			add(s.path, value)
		}
	}
	return paths, texts
}

func targetText(q *delaydv1.Queue) string {
	if q.Pull != nil {
		return "workers that pull"
	}
	if q.Grpc != nil {
		return "grpc " + q.Grpc.Address
	}
	return cmp.Or(q.Http.GetUrl(), q.Amqp.GetUrl())
}
