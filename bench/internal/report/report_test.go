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
			Run: run, Row: row, Workload: "drain", Values: map[string]float64{Rate: rate}, Error: failure,
		}))
	}
	drain("1", "fair", 4000, "")
	drain("1", "wheel", 2000, "")
	drain("2", "fair", 9000, "")
	drain("2", "wheel", 3000, "")
	drain("3", "fair", 5000, "") // has no rival beside it
	drain("4", "wheel", 8000, "")
	drain("4", "fair", 99_000, "1 lost")
	for row, p99 := range map[string]float64{"wheel": 10, "batch": 13} {
		require.NoError(t, Append(dir, Result{Run: "1", Row: row, Workload: "late-1000", Values: map[string]float64{P99: p99}}))
	}
	require.NoError(t, Write(dir))

	page, err := os.ReadFile(filepath.Join(dir, MarkdownFile))
	require.NoError(t, err)
	assert.Contains(t, string(page), "to a plain queue | at least 0.8 | 2.5 (2–3) | wheel | 2 | yes |")
	assert.Contains(t, string(page), "with batches to without | at most 1.2 | 1.3 | wheel | 1 | **no** |")
	assert.Contains(t, string(page), "| fair | 3 | 5,000 (4,000–9,000) |")
	assert.Contains(t, string(page), "| fair | drain | 4 | 1 lost |")
	assert.NotContains(t, string(page), "sale with")

	svg, err := os.ReadFile(filepath.Join(dir, "drain.svg"))
	require.NoError(t, err)
	var chart struct {
		Rects []struct {
			Width string `xml:"width,attr"`
		} `xml:"rect"`
	}
	require.NoError(t, xml.Unmarshal(svg, &chart))
	require.Len(t, chart.Rects, 3)
	assert.Equal(t, "233.3", chart.Rects[1].Width, "5,000 of 9,000, on 420 pixels")
}
