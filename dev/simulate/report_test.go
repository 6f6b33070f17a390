//go:build simulate

package simulate

import (
	"encoding/json"
	"flag"
	"fmt"
	"image/color"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"

	"github.com/retrykit/retrykit/internal/testutil"
)

var plots = flag.String("plots", "", "redraw the plots in this `folder`, if their figures have changed")

func heading(title string) {
	fmt.Printf("\n%s\n", title)
}

func row(name, format string, args ...any) {
	fmt.Printf("  %-32s %s\n", name, fmt.Sprintf(format, args...))
}

var (
	orange = color.RGBA{R: 213, G: 94, A: 255}
	blue   = color.RGBA{G: 114, B: 178, A: 255}
	grey   = color.Gray{Y: 150}
)

// A line has a value for each second.
type line struct {
	name   string
	values []float64
}

func drawLines(t *testing.T, file, title, yLabel string, lines ...line) {
	p := newPlot(title, yLabel)
	p.X.Label.Text = "seconds"
	p.X.Tick.Marker = every(10)
	var figures []float64
	for i, l := range lines {
		figures = append(figures, l.values...)
		points := make(plotter.XYs, len(l.values))
		for second, value := range l.values {
			points[second] = plotter.XY{X: float64(second) + 0.5, Y: value}
		}
		addLine(t, p, i, l.name, points)
	}
	p.X.Min = 0
	save(t, p, file, figures)
}

type tail struct {
	name string
	took latencies
}

// drawTails draws latency by percentile, with both axes logarithmic.
func drawTails(t *testing.T, file, title string, tails []tail) {
	p := newPlot(title, "latency, ms")
	p.X.Label.Text, p.Legend.Left, p.Y.Scale = "percentile", true, plot.LogScale{}
	p.X.Tick.Marker = plot.ConstantTicks{{Value: 0.3, Label: "50"}, {Value: 1, Label: "90"}, {Value: 2, Label: "99"}, {Value: 3, Label: "99.9"}, {Value: 4, Label: "99.99"}}
	p.Y.Tick.Marker = plot.ConstantTicks{{Value: 30, Label: "30"}, {Value: 100, Label: "100"}, {Value: 300, Label: "300"}, {Value: 1000, Label: "1,000"}, {Value: 3000, Label: "3,000"}}
	var figures []float64
	for i, tail := range tails {
		var points plotter.XYs
		for nines := 0.3; nines < 4.01; nines += 0.01 {
			points = append(points, plotter.XY{X: nines, Y: 1000 * tail.took.at(1-math.Pow(10, -nines)).Seconds()})
			figures = append(figures, 100*math.Log(points[len(points)-1].Y))
		}
		addLine(t, p, i, tail.name, points)
	}
	p.Y.Min, p.Y.Max = 25, 4000
	saveIfChanged(t, p, file, figures)
}

func addLine(t *testing.T, p *plot.Plot, i int, name string, points plotter.XYs) {
	drawn, err := plotter.NewLine(points)
	testutil.OK(t, err)
	drawn.Color, drawn.Width = []color.Color{orange, blue, color.Black}[i], 2
	if i == 2 { // lies over the second for most of its way
		drawn.Width, drawn.Dashes = 1, []vg.Length{4, 3}
	}
	p.Add(drawn)
	p.Legend.Add(name, drawn)
}

type bar struct {
	name      string
	ours, aws float64
}

func drawBars(t *testing.T, file, title, yLabel string, bars []bar) {
	const width = 36
	p := newPlot(title, yLabel)
	var names []string
	var ours, aws plotter.Values
	for _, b := range bars {
		names, ours, aws = append(names, b.name), append(ours, b.ours), append(aws, b.aws)
	}
	add := func(name string, values plotter.Values, c color.Color, offset vg.Length) {
		chart, err := plotter.NewBarChart(values, width)
		testutil.OK(t, err)
		chart.Color, chart.Offset, chart.LineStyle.Width = c, offset, 0
		p.Add(chart)
		p.Legend.Add(name, chart)
	}
	add("retrykit", ours, blue, -width/2)
	add("AWS's simulator", aws, grey, width/2)
	p.NominalX(names...)
	p.Y.Tick.Marker = every(500)
	save(t, p, file, append(ours, aws...))
}

func every(step float64) plot.TickerFunc {
	return func(_, end float64) (ticks []plot.Tick) {
		for at := 0.0; at <= end; at += step {
			ticks = append(ticks, plot.Tick{Value: at, Label: fmt.Sprint(at)})
		}
		return ticks
	}
}

func newPlot(title, yLabel string) *plot.Plot {
	p := plot.New()
	p.Title.Text, p.Y.Label.Text, p.Legend.Top = title, yLabel, true
	return p
}

func save(t *testing.T, p *plot.Plot, file string, figures []float64) {
	p.Y.Min, p.Y.Max = 0, 1.15*p.Y.Max // room for the legend
	saveIfChanged(t, p, file, figures)
}

// saveIfChanged draws a plot unless the one that is there shows the same figures
// but for jitter. The figures that it shows are kept in testdata; delete them to
// force a new drawing.
func saveIfChanged(t *testing.T, p *plot.Plot, file string, figures []float64) {
	picture, record := filepath.Join(*plots, file), filepath.Join("testdata", strings.TrimSuffix(file, ".png")+".json")
	var drawn []float64
	text, err := os.ReadFile(record)
	if err == nil {
		testutil.OK(t, json.Unmarshal(text, &drawn))
	}
	if *plots == "" || sameButForJitter(figures, drawn) {
		return
	}
	for i := range figures {
		figures[i] = math.Round(figures[i])
	}
	text, err = json.Marshal(figures)
	testutil.OK(t, err)
	testutil.OK(t, os.WriteFile(record, append(text, '\n'), 0o644))
	testutil.OK(t, p.Save(18*vg.Centimeter, 9*vg.Centimeter, picture))
}

// sameButForJitter allows a mean difference of 2% of the plot's height.
func sameButForJitter(a, b []float64) bool {
	if len(a) != len(b) {
		return false
	}
	var sum float64
	for i := range a {
		sum += math.Abs(a[i] - b[i])
	}
	return sum/float64(len(a)) <= 0.02*slices.Max(a)
}
