package web

import (
	"embed"
	"fmt"
	"html/template"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/version"
	"github.com/furrow-dev/furrow/coordinator/internal/view"
)

//go:embed page
var pageFiles embed.FS

// staleAfter is the age at which the page says that its report is old.
const staleAfter = 10 * time.Second

// page is what the template sees. The port has no authentication, so it gets the Report alone.
type page struct {
	status.Report
	// Observing is false in a process that has no report.
	Observing bool
	// StaleFor is zero while the loop publishes.
	StaleFor time.Duration
	Timeline timeline
	Version  string
}

func addPage(mux *http.ServeMux, feed *status.Feed) {
	layout := template.Must(template.New("index.html").Funcs(template.FuncMap{
		"span": span, "size": size, "split": strings.Split, "odd": func(i int) bool { return i%2 == 1 },
	}).ParseFS(pageFiles, "page/index.html"))

	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		state, observing := feed.Latest()
		p := page{Report: state.Report, Observing: observing, Timeline: newTimeline(state.Report), Version: version.String()}
		if quiet := feed.Quiet(); quiet > staleAfter {
			p.StaleFor = quiet
		}
		var html strings.Builder
		if err := layout.Execute(&html, p); err != nil {
			http.Error(w, "render the status page: "+err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		// The template escapes markup, but not the characters that reorder a line.
		_, _ = io.WriteString(w, view.Clean(html.String())) // a failure means that the reader has gone
	})
	for _, name := range []string{"page.css", "page.js", "icon.svg"} {
		mux.HandleFunc("GET /"+name, func(w http.ResponseWriter, r *http.Request) {
			http.ServeFileFS(w, r, pageFiles, "page/"+name)
		})
	}
}

// span writes a duration in at most two units.
func span(d time.Duration) string {
	const day = 24 * time.Hour
	two := func(large, small time.Duration, largeName, smallName string) string {
		return strings.TrimSuffix(fmt.Sprintf("%d%s %d%s", d/large, largeName, d%large/small, smallName), " 0"+smallName)
	}
	switch {
	case d < 10*time.Second:
		return strings.TrimSuffix(fmt.Sprintf("%.1f", max(d, 0).Seconds()), ".0") + "s"
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < time.Hour:
		return two(time.Minute, time.Second, "m", "s")
	case d < day:
		return two(time.Hour, time.Minute, "h", "m")
	}
	return two(day, time.Hour, "d", "h")
}

func size(bytes uint64) string {
	if bytes < 1<<30 {
		return fmt.Sprintf("%d MiB", bytes>>20)
	}
	return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30))
}
