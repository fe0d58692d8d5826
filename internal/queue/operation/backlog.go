package operation

// mostSpans keeps a Backlog within its column. Past it, a span takes in the ids between.
const mostSpans = 200

// Backlog is what an operation has to come back to. The JSON form is stored.
type Backlog struct {
	// Spans are where it met tasks that another database session had locked.
	Spans []Span `json:"spans,omitempty"`
	// Walked says that the operation has been through the queue, and only Spans are left.
	Walked bool `json:"walked,omitempty"`
	// Uncounted is the chunk that is being written, until its changes have been counted.
	Uncounted *Chunk `json:"uncounted,omitempty"`
}

// Chunk is a span, and how many of its tasks the operation has changed and counted.
type Chunk struct {
	Span
	Touched int64 `json:"touched"`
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
