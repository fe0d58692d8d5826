package operation

// mostSpans keeps a Backlog within its column. Past it, a span takes in the ids between.
const mostSpans = 200

// Backlog is where an operation met tasks that another database session had locked. The JSON form is stored.
type Backlog struct {
	Spans []Span `json:"spans,omitempty"`
	// Walked says that the operation has been through the queue, and only Spans are left.
	Walked bool `json:"walked,omitempty"`
}

// Span is the ids after one, up to another.
type Span struct {
	After string `json:"after"`
	Last  string `json:"last"`
}

// Add puts a span at the end of the line.
func (b *Backlog) Add(s Span) {
	if len(b.Spans) < mostSpans {
		b.Spans = append(b.Spans, s)
		return
	}
	last := &b.Spans[len(b.Spans)-1]
	last.After, last.Last = min(last.After, s.After), max(last.Last, s.Last)
}
