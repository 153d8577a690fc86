// Package checks explains a survey: one pure rule to a file, each with its fix if it has a safe one.
package checks

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/doctor/survey"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// All lists every check, causes before symptoms.
func All() []Check {
	return slices.Concat(
		of(survey.Harvester,
			// An upgrade that is stuck.
			helmReleaseLocked(), managedChartNotReady(), scratchClassMissing(), importerOutOfMemory(),
			drainBlockedByVM(), drainWaitsForVolumes(), drainBlockedByBudget(), upgradeRepoUnavailable(), upgradeRepoAtRisk(),
			hostNotBack(), upgradeLogVolumeFull(), upgradeFailed(), upgradeStalled(),
			// After one.
			kubeVirtNotAvailable(), staleMigration(), managedChartPaused(),
			// Before one.
			upgradeCleanupPending(), hostNotReady(), hostDiskFull(), hostMachinesUnsettled(),
			volumeDegraded(), volumeSingleReplica(), volumeStale(), imageCopiesLow(),
			backupActive(), addonInTransition(), vmNotMigratable(), podsNotReady(),
			// Node pools.
			imageNotBootable(), vmNotStarting(), noAddress(), guestAgentMissing(), guestSilent()),
		of(survey.Tenants,
			dataStoreUnavailable(), certificateNotReady(), controlPlaneLacksResources(), controlPlaneNoAddress(),
			chartUnavailable(), valuesInvalid(), tenantPoolMissing(), tenantAddonFailed(),
			tenantKubeconfigMissing(), tenantKubeconfigForbidden(), tenantStalled(), machineRequestStuck()),
		of(survey.ClusterAPI,
			providerInventoryMissing(), providerNotInstalled(), providerDependencyMissing(), providerCrashLooping(),
			clusterPaused(), bootstrapDataMissing(), machineNotProvisioned(), machineNotJoined()),
		of(survey.Flux, fluxNotReconciling()),
	)
}

func of(kind survey.Kind, checks ...Check) []Check {
	for i := range checks {
		checks[i].Kind = kind
	}
	return checks
}

// Input is all that a check may look at.
type Input struct {
	*survey.Survey
	// BeforeUpgrade makes a blocker of whatever Harvester would refuse an upgrade for.
	BeforeUpgrade bool
}

// Check looks for one kind of problem.
type Check struct {
	Code finding.Code
	Kind survey.Kind
	// HoldOff and CausedBy are as in rule.Rule.
	HoldOff  time.Duration
	CausedBy []finding.Code
	// Needs lists what the check cannot run without, because it reasons from absence. Uses lists what it
	// can run without, but may then miss something. Both are keys of survey.Survey.Gaps.
	Needs, Uses []string
	// Fallback is true of a check whose condition holds all through healthy progress.
	Fallback bool
	// Fixable is true if its suspects have plans.
	Fixable bool
	Look    func(Input) []Suspect
}

// Suspect is a problem whose condition is true now.
type Suspect struct {
	// Severity is Blocker unless it is set.
	Severity                 finding.Severity
	Subject, Summary, Remedy string
	Facts                    []Fact
	WaitingHelps             bool
	// Scope is what it concerns, so that a cause hides only its own symptoms.
	Scope string
	// Since is when it began. If that is unknown, or waiting proves nothing, there is no hold-off.
	Since time.Time
	Plan  Plan
}

// Fact is one piece of evidence, and the object that gave it.
type Fact struct{ Source, Text string }

// Plan is a fix, or the reason why there is no safe one.
type Plan struct {
	Refusal string
	Changes []Change
}

// Change is one write. It deletes the object unless Spec or Create is set.
type Change struct {
	Resource string
	Object   survey.Object
	// Spec is JSON to merge into the object's spec, and Create is a whole new object.
	Spec, Create string
	// Expect says what should follow, and Done reports whether it has.
	Expect string
	Done   func(Input) bool
}

// String says what the change does.
func (c Change) String() string {
	target := c.Resource + " " + c.Object.Key()
	switch {
	case c.Spec != "":
		return fmt.Sprintf("patch %s with spec %s", target, c.Spec)
	case c.Create != "":
		return fmt.Sprintf("create %s as %s", target, c.Create)
	}
	return "delete " + target
}

func refuse(format string, args ...any) Plan { return Plan{Refusal: fmt.Sprintf(format, args...)} }

// remedy offers the plan, or says why not and what to do instead.
func (p Plan) remedy(code finding.Code, what, otherwise string) string {
	if p.Refusal != "" {
		return fmt.Sprintf("There is no safe automatic fix: %s. %s", p.Refusal, otherwise)
	}
	return fmt.Sprintf("Run again with `--fix %s` to %s.", code, what)
}

// unread gives the reason why the first of these could not be read, or "" if all were.
func (in Input) unread(resources ...string) string {
	for _, resource := range resources {
		if reason, missing := in.Gaps[resource]; missing {
			return reason
		}
	}
	return ""
}

// fact cuts the text short, as a controller's message can hold a whole manifest.
func fact(source, format string, args ...any) Fact {
	const longest = 700
	text := fmt.Sprintf(format, args...)
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "..."
	}
	return Fact{Source: source, Text: text}
}

// few lists the first names, and counts the rest.
func few(names []string) string {
	const shown = 5
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

func mentions(text string, fragments ...string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(fragments, func(fragment string) bool { return strings.Contains(text, fragment) })
}

func byKey[T interface{ Key() string }](objects []T, key string) (T, bool) {
	if i := slices.IndexFunc(objects, func(o T) bool { return o.Key() == key }); i >= 0 {
		return objects[i], true
	}
	return *new(T), false
}

// gather runs a judgement over each item, and keeps the suspects.
func gather[T any](items []T, judge func(T) *Suspect) []Suspect {
	var suspects []Suspect
	for _, item := range items {
		if suspect := judge(item); suspect != nil {
			suspects = append(suspects, *suspect)
		}
	}
	return suspects
}

// workloadFacts says how many of a Deployment's pods are ready, and what ails the others.
func (in Input) workloadFacts(d survey.Deployment) []Fact {
	facts := []Fact{fact("Deployment "+d.Key(), "%d of %d pods are ready", d.Status.ReadyReplicas, d.Spec.Replicas)}
	return append(facts, podFacts(in.PodsOf(d))...)
}

func podFacts(pods []survey.Pod) []Fact {
	var facts []Fact
	for _, pod := range pods {
		if !pod.Ready && len(facts) < 5 {
			facts = append(facts, fact("Pod "+pod.Key(), "%s", pod.Problem))
		}
	}
	return facts
}
