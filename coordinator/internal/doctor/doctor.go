// Package doctor explains stalls on clusters that Furrow did not build. It keeps no state, and only Fix writes.
package doctor

import (
	"cmp"
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/furrow-dev/furrow/coordinator/internal/doctor/api"
	"github.com/furrow-dev/furrow/coordinator/internal/doctor/checks"
	"github.com/furrow-dev/furrow/coordinator/internal/doctor/survey"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/rule"
)

// ClusterUnreachable is raised when the cluster's API cannot be used at all.
const ClusterUnreachable finding.Code = "ClusterUnreachable"

// Doctor examines one cluster.
type Doctor struct {
	Cluster *api.Client
	// MoveTarget, if set, is the cluster that a clusterctl move from this one goes to.
	MoveTarget *api.Client
	// BeforeUpgrade makes a blocker of whatever would stop a Harvester upgrade.
	BeforeUpgrade bool
	// HoldOff, if set, replaces every check's own.
	HoldOff *time.Duration
}

// Report is the outcome of one examination. No list in it is nil.
type Report struct {
	Cluster    string            `json:"cluster"`
	Server     string            `json:"server"`
	Kinds      []survey.Kind     `json:"kinds"`
	ExaminedAt time.Time         `json:"examinedAt"`
	Findings   []finding.Finding `json:"findings"`
	// TooRecent holds what would be a finding had it lasted longer.
	TooRecent  []finding.Finding `json:"tooRecent"`
	NotChecked []NotChecked      `json:"notChecked"`
}

// NotChecked is a check that could not be made, or not in full.
type NotChecked struct {
	// Check is a code, or the name of something that has none because no API shows it.
	Check  string `json:"check"`
	Reason string `json:"reason"`
}

// Codes lists every code that an examination can give.
func Codes() []finding.Code {
	codes := []finding.Code{ClusterUnreachable}
	for _, check := range checks.All() {
		codes = append(codes, check.Code)
	}
	return codes
}

// Examine reads the cluster and explains it. Failing to reach it is a finding like any other.
func (d Doctor) Examine(ctx context.Context) Report {
	_, in, err := d.read(ctx)
	if err != nil {
		report := d.emptyReport(time.Now())
		report.Findings = append(report.Findings, d.unreachable(err))
		return report
	}
	return d.judge(in)
}

func (d Doctor) read(ctx context.Context) (*api.Session, checks.Input, error) {
	session, err := d.Cluster.Open(ctx)
	if err != nil {
		return nil, checks.Input{}, err
	}
	return session, checks.Input{Survey: survey.Take(ctx, session, d.MoveTarget), BeforeUpgrade: d.BeforeUpgrade}, nil
}

func (d Doctor) emptyReport(at time.Time) Report {
	return Report{
		Cluster: d.Cluster.Name, Server: d.Cluster.Server, ExaminedAt: at.UTC(),
		Kinds: []survey.Kind{}, Findings: []finding.Finding{}, TooRecent: []finding.Finding{}, NotChecked: []NotChecked{},
	}
}

func (d Doctor) unreachable(err error) finding.Finding {
	f := finding.Finding{
		Code: ClusterUnreachable, Severity: finding.Blocker, Subject: d.Cluster.Server,
		Summary:  "the cluster's API cannot be reached, so nothing was checked",
		Evidence: []finding.Evidence{finding.Seen("kubernetes", time.Now().UTC(), "%v", err)},
		Remedy:   "Check the kubeconfig's server and CA. A kubeconfig copied from a host names 127.0.0.1, which works only there.",
	}
	if apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
		f.Summary, f.Remedy = "the cluster rejects the credentials, so nothing was checked", "Get a new kubeconfig: its token may have expired."
	}
	return f
}

// judge is a pure function of the survey.
func (d Doctor) judge(in checks.Input) Report {
	report := d.emptyReport(in.At)
	report.Kinds = append(report.Kinds, in.Kinds...)
	var rules, specific []rule.Rule[checks.Input]
	for _, check := range checks.All() {
		if !slices.Contains(in.Kinds, check.Kind) {
			continue
		}
		for _, resource := range slices.Concat(check.Needs, check.Uses) {
			if reason, missing := in.Gaps[resource]; missing {
				report.NotChecked = append(report.NotChecked, NotChecked{Check: string(check.Code), Reason: reason})
			}
		}
		if !in.Knows(check.Needs...) {
			continue
		}
		if rules = append(rules, asRule(check)); !check.Fallback {
			specific = append(specific, asRule(check))
		}
	}
	if in.BeforeUpgrade {
		report.NotChecked = append(report.NotChecked, hostOnly(in)...)
	}

	report.Findings = apply(rules, in, d.HoldOff)
	for _, f := range apply(specific, in, new(time.Duration)) {
		if !slices.ContainsFunc(report.Findings, func(r finding.Finding) bool { return r.Code == f.Code && r.Subject == f.Subject }) {
			report.TooRecent = append(report.TooRecent, f)
		}
	}
	return report
}

func apply(rules []rule.Rule[checks.Input], in checks.Input, holdOff *time.Duration) []finding.Finding {
	clock := rule.Clock{Now: in.At}
	if holdOff != nil {
		clock.HoldOff = func(finding.Code, time.Duration) time.Duration { return *holdOff }
	}
	return rule.Apply(rules, in, clock).Findings
}

func asRule(check checks.Check) rule.Rule[checks.Input] {
	return rule.Rule[checks.Input]{Code: check.Code, HoldOff: check.HoldOff, CausedBy: check.CausedBy, Check: func(in checks.Input) []rule.Suspicion {
		var suspicions []rule.Suspicion
		for _, s := range check.Look(in) {
			f := finding.Finding{
				Severity: cmp.Or(s.Severity, finding.Blocker), Subject: s.Subject, Summary: s.Summary, Remedy: s.Remedy, WaitingHelps: s.WaitingHelps,
			}
			for _, fact := range s.Facts {
				if evidence := finding.Seen(fact.Source, in.At.UTC(), "%s", fact.Text); !slices.Contains(f.Evidence, evidence) {
					f.Evidence = append(f.Evidence, evidence)
				}
			}
			// The cluster's clock may be ahead of ours.
			since := slices.MinFunc([]time.Time{s.Since, in.At}, time.Time.Compare)
			suspicions = append(suspicions, rule.Suspicion{Finding: f, Scope: s.Scope, Since: since, Certain: s.Since.IsZero()})
		}
		return suspicions
	}}
}

// hostOnly lists the checks before an upgrade that no API allows.
func hostOnly(in checks.Input) []NotChecked {
	if !slices.Contains(in.Kinds, survey.Harvester) {
		return []NotChecked{{Check: "upgrade readiness", Reason: "this is not a Harvester cluster"}}
	}
	var left []NotChecked
	for _, name := range []string{"certificate expiry", "COS_STATE size", "/oem network files", "free storage-network addresses", "backup-target refresh interval"} {
		left = append(left, NotChecked{Check: name, Reason: "left to Harvester's pre-check script, on a host"})
	}
	return left
}
