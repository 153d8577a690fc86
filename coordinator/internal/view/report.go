package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

// Report lays a whole report out. The steps are left out once all are done.
func (s Style) Report(report status.Report) []string {
	shown := report.Steps
	if report.Phase == status.Ready {
		shown = nil
	}
	return sections([]string{s.headline(report)}, s.steps(report, shown), s.nodes(report.Nodes), s.Findings(report.Findings, report.ObservedAt))
}

func sections(parts ...[]string) []string {
	var lines []string
	for _, part := range parts {
		if len(part) > 0 && len(lines) > 0 {
			lines = append(lines, "")
		}
		lines = append(lines, part...)
	}
	return lines
}

func (s Style) headline(report status.Report) string {
	done := len(slices.DeleteFunc(slices.Clone(report.Steps), func(step steps.Status) bool { return step.State != steps.Done }))
	return fmt.Sprintf("%s  %s  %d/%d steps  owner: %s  %s",
		s.bold(Clean(report.Cluster)), s.bold(Clean(string(report.Phase))), done, len(report.Steps), Clean(string(report.Owner)), Clean(report.Endpoint))
}

func (s Style) steps(report status.Report, shown []steps.Status) []string {
	var rows [][]string
	for _, step := range shown {
		end := cmp.Or(step.FinishedAt, report.ObservedAt)
		name, took := Clean(step.Name), span(end.Sub(cmp.Or(step.StartedAt, end))) // its start may not be recorded yet
		switch step.State {
		case steps.Done:
			rows = append(rows, []string{s.colour(ansi.Green, "✓") + " " + name, took})
		case steps.Pending:
			rows = append(rows, []string{s.faint("· " + name), "", s.faint("after " + Clean(step.WaitingFor))})
		default:
			rows = append(rows, []string{s.colour(ansi.Cyan, "▸") + " " + name, took, "waiting for " + Clean(step.WaitingFor)})
		}
	}
	return table(rows)
}

func (s Style) nodes(nodes []status.Node) []string {
	rows := [][]string{{"NODE", "ADDRESS", "VM", "TALOS", "AGENT", "READY", "ETCD", "VIP", "VOLUMES"}}
	for _, node := range nodes {
		address := "-"
		if node.Address.IsValid() {
			address = node.Address.String()
		}
		var volumes []string
		for _, volume := range node.Volumes {
			volumes = append(volumes, string(volume.State))
		}
		rows = append(rows, []string{
			Clean(node.Name), address, orDash(node.VM), orDash(node.Stage), when(node.Agent.Connected, "connected"),
			when(node.Ready, "yes"), orDash(node.Etcd), when(node.HoldsVIP, "holds"), orDash(strings.Join(volumes, ",")),
		})
	}
	lines := table(rows)
	lines[0] = s.faint(lines[0])
	return lines
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return "-"
}

// Findings lays findings out with their evidence, whose ages are counted from now.
func (s Style) Findings(findings []finding.Finding, now time.Time) []string {
	var lines []string
	for _, f := range findings {
		lines = append(lines, s.findingHead(f))
		for _, evidence := range f.Evidence {
			source := evidence.Source
			if !evidence.ObservedAt.IsZero() {
				source += ", " + span(now.Sub(evidence.ObservedAt)) + " ago"
			}
			lines = append(lines, "    "+Clean(evidence.Fact)+" "+s.faint("("+Clean(source)+")"))
		}
		remedy := "    " + s.bold("Fix:") + " " + Clean(f.Remedy)
		if f.WaitingHelps {
			remedy += " Waiting may help."
		}
		lines = append(lines, remedy)
	}
	return lines
}

func (s Style) findingHead(f finding.Finding) string {
	colour := ansi.Yellow
	if f.Severity == finding.Blocker {
		colour = ansi.Red
	}
	label := Clean(fmt.Sprintf("%s %s", strings.ToUpper(string(f.Severity)), f.Code))
	return fmt.Sprintf("%s %s: %s", s.colour(colour, label), Clean(f.Subject), Clean(f.Summary))
}
