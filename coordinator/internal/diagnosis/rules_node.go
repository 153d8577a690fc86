package diagnosis

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

func nodeRules() []Rule {
	return []Rule{
		onceForAll(noAddress()),
		onceForAll(nodeIdentityMismatch()),
		onceForAll(configRejected()),
		onceForAll(dnsUnreachable()),
		onceForAll(timeNotSynced()),
		coordinatorUnreachable(),
		onceForAll(nodeDown()),
		onceForAll(nodeIsolated()),
		onceForAll(agentDown()),
		addressChanged(),
		mtuMismatch(),
		etcdMemberStuck(),
		etcdSplit(),
		certificateExpiring(),
	}
}

// eachNode makes a check out of one that looks at a single node, and returns nil when all is well.
// The node is the suspicion's scope and subject.
func eachNode(check func(Input, situation.Node) *Suspicion) func(Input) []Suspicion {
	return func(in Input) []Suspicion {
		var found []Suspicion
		for _, node := range in.Nodes {
			if in.disturbed(node) {
				continue
			}
			if suspicion := check(in, node); suspicion != nil {
				suspicion.Scope, suspicion.Subject = node.Name, node.Name
				found = append(found, *suspicion)
			}
		}
		return found
	}
}

// onceForAll makes one finding of those that say the same of several nodes, as a dead resolver does.
// They get one subject, so that only the first is reported, while each still explains its own node's
// symptoms. One that counts from first sight is left alone, since a new subject would restart its count.
func onceForAll(r Rule) Rule {
	const mostEvidence = 12
	check := r.Check
	r.Check = func(in Input) []Suspicion {
		found, alike := check(in), map[string][]int{}
		// A process that only looks must arrive at the subject of the one that has waited.
		vouched := !in.Local.Acting && slices.ContainsFunc(slices.Collect(maps.Keys(in.Record.Reported)), func(key string) bool {
			return strings.HasPrefix(key, string(r.Code)+"/") && strings.Contains(key, ", ")
		})
		for i, s := range found {
			if vouched || s.Certain || !s.Since.IsZero() && in.Age(s.Since) >= in.HoldOff(r.Code, r.HoldOff) {
				alike[string(s.Severity)+s.Summary] = append(alike[string(s.Severity)+s.Summary], i)
			}
		}
		for _, group := range alike {
			var nodes []string
			var evidence []finding.Evidence
			for _, i := range group {
				nodes, evidence = append(nodes, found[i].Subject), append(evidence, found[i].Evidence...)
			}
			for _, i := range group {
				found[i].Subject, found[i].Evidence = fewNames(nodes), evidence[:min(len(evidence), mostEvidence)]
			}
		}
		return found
	}
	return r
}

// fewNames lists the first names and counts the rest.
func fewNames(names []string) string {
	const most = 5
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

// whileBuilding is the severity of a fault that holds up steps, and that a finished cluster lives with.
func (in Input) whileBuilding() finding.Severity {
	if steps.AllDone(in.Steps) {
		return finding.Warning
	}
	return finding.Blocker
}

// hasConfig reports whether the node has ever shown that it took its config.
func (in Input) hasConfig(node situation.Node) bool {
	return in.Record.Done(steps.Config.Of(node.Name))
}

// stretched delays a start, so that the code's hold-off counts several times over. It is for a
// variant of a condition that is slow on healthy hardware, and keeps that variant's wait settable.
func (in Input) stretched(since time.Time, code finding.Code, standard time.Duration, times int) time.Time {
	return since.Add(time.Duration(times-1) * in.HoldOff(code, standard))
}

func lastOf(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

func talosSays(node situation.Node, format string, args ...any) finding.Evidence {
	return finding.Seen(situation.SourceTalos+" of "+node.Name, node.Talos.ObservedAt, format, args...)
}

func agentSays(node situation.Node, format string, args ...any) finding.Evidence {
	return finding.Seen(situation.SourceAgent+" of "+node.Name, node.Agent.ReportedAt, format, args...)
}

// stillOpen lists the causes between which the evidence does not decide.
func (in Input) stillOpen(causes ...string) finding.Evidence {
	return finding.Seen("coordinator", in.Now, "still open: %s", strings.Join(causes, "; "))
}
