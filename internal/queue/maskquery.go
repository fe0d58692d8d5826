package queue

import (
	"net/url"
	"slices"
	"strings"

	"github.com/delayd/delayd/internal/task"
)

// query is a URL cut around its parameters. Unlike url.Values it keeps their order and spelling, which a receiver may have signed.
type query struct {
	before, after string
	params        []param
}

// param is "name=" and a value. A lone word, as in ?abc123 or ?YWJjMQ==, counts as a value with no name.
type param struct{ name, value string }

func queryOf(text string) query {
	rest, _, _ := strings.Cut(text, "#")
	start := strings.IndexByte(rest, '?') + 1
	if start == 0 {
		return query{before: text}
	}
	q := query{before: rest[:start], after: text[len(rest):]}
	for pair := range strings.SplitSeq(rest[start:], "&") {
		at := strings.IndexByte(strings.TrimRight(pair, "="), '=') + 1
		q.params = append(q.params, param{pair[:at], pair[at:]})
	}
	return q
}

func (q query) String() string {
	pairs := make([]string, len(q.params))
	for i, p := range q.params {
		pairs[i] = p.name + p.value
	}
	return q.before + strings.Join(pairs, "&") + q.after
}

// values returns those of one name, in their order.
func (q query) values(name string) (values []string) {
	for _, p := range q.params {
		if p.name == name {
			values = append(values, p.value)
		}
	}
	return values
}

func maskQuery(text string) string {
	q := queryOf(text)
	for i, p := range q.params {
		if p.value != "" {
			q.params[i].value = mask
		}
	}
	return q.String()
}

// QueryMasker masks the values of a URL's query in a text that quotes them, as a receiver's 404 may.
func QueryMasker(address string) *strings.Replacer {
	var pairs []string
	for i, p := range queryOf(address).params {
		before := p.name
		// A lone word is told from any other by the separator before it.
		if before == "" && i == 0 {
			before = "?"
		} else if before == "" {
			before = "&"
		}
		if p.value != "" {
			pairs = append(pairs, before+p.value, before+mask)
		}
	}
	return strings.NewReplacer(pairs...)
}

// unmaskQuery gives each masked value that of the same name in old. Of a name that is repeated, it goes by the order.
func unmaskQuery(field, text, old string, moved bool) (string, error) {
	q, was, seen := queryOf(text), queryOf(old), map[string]int{}
	for i, p := range q.params {
		kept, nth := was.values(p.name), seen[p.name]
		seen[p.name]++
		value, _ := url.QueryUnescape(p.value) // a URL library may have escaped the stars
		parameter := field + ": the parameter " + task.Quote(strings.TrimSuffix(p.name, "="))
		switch {
		case slices.Contains(kept, p.value), !strings.Contains(value, mask) && (kept == nil || !clippedMask.MatchString(value)):
			continue
		case value != mask:
			return "", partlyMasked(parameter)
		case kept == nil:
			return "", nothingToKeep(parameter)
		case moved:
			return "", task.Invalid(field, "a masked value in the query does not follow the queue to another scheme, host or port; write the real one in place of %s", mask)
		case len(kept) != len(q.values(p.name)):
			return "", task.Invalid(parameter, "is masked, and does not come as many times as before, so its value is in doubt; send the real ones")
		}
		q.params[i].value = kept[nth]
	}
	return q.String(), nil
}
