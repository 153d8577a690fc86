package view

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/harvester"
)

// Progress shows reports as they come.
type Progress interface {
	Show(status.Report)
	// Close takes away whatever was only for the moment.
	Close()
}

// NewProgress redraws in place on a terminal, unless plain is set, and otherwise prints what changes.
func NewProgress(out io.Writer, plain bool) Progress {
	if fd, ok := terminal(out); ok && !plain {
		return &live{out: out, style: StyleFor(out), began: time.Now(), size: func() (int, int, error) { return term.GetSize(fd) }}
	}
	return &lines{out: out, began: time.Now()}
}

// StyleFor uses colour on a terminal, unless NO_COLOR is set.
func StyleFor(out io.Writer) Style {
	_, ok := terminal(out)
	return Style(ok && os.Getenv("NO_COLOR") == "")
}

func terminal(out io.Writer) (fd int, ok bool) {
	file, ok := out.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

// lines prints a line for each change.
type lines struct {
	out   io.Writer
	began time.Time
	last  status.Report
}

func (l *lines) Show(report status.Report) {
	changes, first := status.Compare(l.last, report), l.last.Cluster == ""
	if report.MetricsURL != l.last.MetricsURL && report.MetricsURL != "" {
		l.print("metrics: " + Clean(report.MetricsURL))
	}
	if report.Owner == harvester.OwnerCluster && l.last.Owner != report.Owner {
		l.print("owner: the cluster's own coordinator acts, and this command follows it")
	}
	l.last = report
	for _, step := range changes.Steps {
		switch {
		case step.State != steps.Done:
			l.print(Clean(step.Name + ": waiting for " + step.WaitingFor))
		case !first:
			l.print(Clean(step.Name) + ": done in " + span(step.FinishedAt.Sub(step.StartedAt)))
		}
	}
	for _, line := range Style(false).Findings(changes.Raised, report.ObservedAt) {
		l.print(line)
	}
	for _, f := range changes.Cleared {
		l.print(Clean(fmt.Sprintf("cleared %s %s", f.Code, f.Subject)))
	}
}

func (l *lines) print(line string) { fmt.Fprintf(l.out, "[%6s] %s\n", span(time.Since(l.began)), line) }

func (l *lines) Close() {}

// live redraws one frame below the prompt.
type live struct {
	out   io.Writer
	style Style
	began time.Time
	size  func() (width, height int, err error)
	drawn int
}

func (l *live) Show(report status.Report) {
	width, height, err := l.size()
	if err != nil || width < 20 || height < 5 {
		width, height = 80, 24
	}
	frame := l.frame(report, width, height-1)
	fmt.Fprint(l.out, l.rewind()+strings.Join(frame, ansi.EraseLineRight+"\n")+ansi.EraseLineRight+"\n"+ansi.EraseScreenBelow)
	l.drawn = len(frame)
}

func (l *live) Close() {
	fmt.Fprint(l.out, l.rewind()+ansi.EraseScreenBelow)
	l.drawn = 0
}

func (l *live) rewind() string {
	if l.drawn == 0 {
		return ""
	}
	return "\r" + ansi.CursorUp(l.drawn)
}

// frame fits the screen, since the cursor cannot go back to lines that have scrolled off. It drops
// finished steps first, then those yet to begin, then the nodes.
func (l *live) frame(report status.Report, width, height int) []string {
	head := []string{l.style.headline(report) + "  " + span(time.Since(l.began))}
	var findings []string
	for _, line := range l.style.Findings(report.Findings, report.ObservedAt) {
		findings = append(findings, strings.Split(ansi.Wrap(line, width-1, ""), "\n")...)
	}
	shown, nodes := slices.Clone(report.Steps), l.style.nodes(report.Nodes)
	build := func() []string { return sections(head, l.style.steps(report, shown), nodes, findings) }
	for _, state := range []steps.State{steps.Done, steps.Pending} {
		excess := len(build()) - height
		shown = slices.DeleteFunc(shown, func(step steps.Status) bool {
			drop := step.State == state && excess > 0
			if drop {
				excess--
			}
			return drop
		})
	}
	frame := build()
	if len(frame) > height {
		frame = sections(head, findings, l.style.steps(report, shown))
	}
	frame = frame[:min(len(frame), height)]
	for i, line := range frame {
		frame[i] = ansi.Truncate(line, width-1, "…")
	}
	return frame
}
