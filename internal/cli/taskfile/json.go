package taskfile

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

func jsonRow(l line) Row {
	row := Row{Line: l.number, isJSON: true}
	var members map[string]json.RawMessage
	if err := json.Unmarshal([]byte(l.text), &members); err != nil {
		row.err = fmt.Errorf("the line is not one JSON object (%w); give one a line, as from jq -c", err)
		return row
	}
	names := slices.Sorted(maps.Keys(members))
	var columns []column
	columns, row.err = columnsOf(names)
	for i, c := range columns {
		// A number keeps its digits, and a payload its bytes.
		switch value := members[names[i]]; {
		case string(value) == "null":
		case value[0] == '"' && c != colPayload:
			row.cells[c].text = jsonString(string(value))
		default:
			row.cells[c].text = string(value)
			row.idIsNumber = row.idIsNumber || c == colID
		}
	}
	return row
}

// jsonString returns the text of a valid JSON string.
func jsonString(quoted string) (text string) {
	_ = json.Unmarshal([]byte(quoted), &text) // it has been parsed once
	return text
}
