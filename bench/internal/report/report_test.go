package report

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMedianAndRange(t *testing.T) {
	assert.Equal(t, "2 (1–900)", sample{900, 1, 2}.String())
	assert.Equal(t, "2.5 (-0.25–1,234,568)", sample{3, 1234567.8, -.25, 2}.String())
	assert.Equal(t, "12.3", sample{12.34}.String())
}

func TestReport(t *testing.T) {
	dir := t.TempDir()
	drain := func(run, row string, rate float64, failure string) {
		require.NoError(t, Append(dir, Result{
			Run: run, Row: row, Peer: row != "wheel", Workload: "drain", Values: map[string]float64{Rate: rate}, Error: failure,
		}))
	}
	drain("1", "wheel", 4000, "")
	drain("1", "river", 2000, "")
	drain("1", "asynq", 1000, "")
	drain("2", "wheel", 9000, "")
	drain("2", "river", 1000, "")
	drain("2", "asynq", 3000, "")
	drain("3", "wheel", 5000, "") // has no peer beside it
	drain("4", "river", 8000, "")
	drain("4", "wheel", 99_000, "1 lost")
	require.NoError(t, Append(dir, Result{Run: "1", Row: "wheel", Workload: "late-3000", Values: map[string]float64{P99: 101}}))
	require.NoError(t, Write(dir))

	page, err := os.ReadFile(filepath.Join(dir, MarkdownFile))
	require.NoError(t, err)
	assert.Contains(t, string(page), "| drain, to the best peer | at least 1.5 | 2.5 (2–3) | asynq, river | 2 | yes |")
	assert.Contains(t, string(page), "| p99 at 3,000/s, ms | at most 100 | 101 |  | 1 | **no** |")
	assert.Contains(t, string(page), "| wheel | 3 | 5,000 (4,000–9,000) |")
	assert.Contains(t, string(page), "| wheel | drain | 4 | 1 lost |")
	assert.NotContains(t, string(page), "ten million")

	svg, err := os.ReadFile(filepath.Join(dir, "drain.svg"))
	require.NoError(t, err)
	var chart struct {
		Rects []struct {
			Width string `xml:"width,attr"`
		} `xml:"rect"`
	}
	require.NoError(t, xml.Unmarshal(svg, &chart))
	require.Len(t, chart.Rects, 4)
	assert.Equal(t, "233.3", chart.Rects[1].Width, "5,000 of 9,000, on 420 pixels")
}
