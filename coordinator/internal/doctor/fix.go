package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/furrow-dev/furrow/coordinator/internal/doctor/api"
	"github.com/furrow-dev/furrow/coordinator/internal/doctor/checks"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// FixOptions says what to fix, and how to talk to the operator.
type FixOptions struct {
	Code finding.Code
	// BackupDir gets a file with every object as it was.
	BackupDir string
	// Timeout is how long each change may take to show its effect.
	Timeout time.Duration
	// Approve is shown the changes, and returns an error to stop them.
	Approve  func(changes []string) error
	Progress func(line string)
}

// Outcome is what a fix did. No list in it is nil.
type Outcome struct {
	Code finding.Code `json:"code"`
	// Refused holds the reason for each finding that was left alone.
	Refused []string `json:"refused"`
	Applied []string `json:"applied"`
	Backup  string   `json:"backup,omitempty"`
	// Confirmed is true once every change has shown its effect.
	Confirmed bool `json:"confirmed"`
}

// StoppedError is a fix that did not go on, or whose effect was not seen.
type StoppedError string

func (e StoppedError) Error() string { return string(e) }

// FixableCodes lists the codes that Fix accepts.
func FixableCodes() []finding.Code {
	var codes []finding.Code
	for _, check := range checks.All() {
		if check.Fixable {
			codes = append(codes, check.Code)
		}
	}
	return codes
}

// Fix makes the safe changes for every finding of one code. The outcome holds with an error too.
func (d Doctor) Fix(ctx context.Context, options FixOptions) (Outcome, error) {
	outcome := Outcome{Code: options.Code, Refused: []string{}, Applied: []string{}}
	shown, err := d.propose(ctx, options.Code)
	if err != nil {
		return outcome, err
	}
	outcome.Refused = append(outcome.Refused, shown.refusals...)
	if len(shown.changes) == 0 {
		return outcome, nil
	}
	if err := options.Approve(describe(shown.changes)); err != nil {
		return outcome, err
	}
	// An answer can take hours, and what made the change safe may no longer hold.
	fresh, err := d.propose(ctx, options.Code)
	if err != nil {
		return outcome, err
	}
	if !slices.EqualFunc(shown.changes, fresh.changes, func(a, b checks.Change) bool { return a.String() == b.String() && a.Object.UID == b.Object.UID }) {
		outcome.Refused = append([]string{}, fresh.refusals...)
		return outcome, StoppedError("the cluster has changed since the fix was shown, so nothing was done: run it again")
	}
	if outcome.Backup, err = backUp(ctx, fresh, options); err != nil {
		return outcome, err
	}
	for _, change := range fresh.changes {
		if err := write(ctx, fresh.session, change); err != nil {
			return outcome, err
		}
		outcome.Applied = append(outcome.Applied, change.String())
		if err := d.confirm(ctx, change, options); err != nil {
			return outcome, err
		}
	}
	outcome.Confirmed = true
	return outcome, nil
}

type proposal struct {
	session  *api.Session
	changes  []checks.Change
	refusals []string
}

func (d Doctor) propose(ctx context.Context, code finding.Code) (proposal, error) {
	session, in, err := d.read(ctx)
	if err != nil {
		return proposal{}, StoppedError(fmt.Sprintf("reach %s: %v", d.Cluster.Server, err))
	}
	p, report := proposal{session: session}, d.judge(in)
	has := func(findings []finding.Finding, subject string) bool {
		return slices.ContainsFunc(findings, func(f finding.Finding) bool { return f.Code == code && f.Subject == subject })
	}
	for _, check := range checks.All() {
		if check.Code != code {
			continue
		}
		for _, s := range check.Look(in) {
			switch reported, recent := has(report.Findings, s.Subject), has(report.TooRecent, s.Subject); {
			case (reported || recent) && s.Plan.Refusal != "":
				p.refusals = append(p.refusals, s.Subject+": "+s.Plan.Refusal)
			case recent:
				p.refusals = append(p.refusals, s.Subject+": it began too recently to be called stuck")
			case reported:
				p.changes = append(p.changes, s.Plan.Changes...)
			}
		}
	}
	// Having found nothing, it must not claim that nothing is wrong where it could not look.
	if i := slices.IndexFunc(report.NotChecked, func(n NotChecked) bool { return n.Check == string(code) }); i >= 0 && len(p.changes)+len(p.refusals) == 0 {
		p.refusals = append(p.refusals, "not checked: "+report.NotChecked[i].Reason)
	}
	return p, nil
}

func describe(changes []checks.Change) []string {
	lines := make([]string, len(changes))
	for i, change := range changes {
		lines[i] = change.String()
	}
	return lines
}

func write(ctx context.Context, session *api.Session, change checks.Change) error {
	var err error
	switch {
	case change.Create != "":
		err = session.Create(ctx, change.Resource, change.Object.Namespace, change.Create)
	case change.Spec != "":
		err = session.PatchSpec(ctx, change.Resource, change.Object, change.Spec)
	default:
		if err = session.Delete(ctx, change.Resource, change.Object); apierrors.IsNotFound(err) {
			return nil
		}
	}
	return explainWrite(change.String(), err)
}

func explainWrite(what string, err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), apierrors.IsNotFound(err):
		return StoppedError(what + ": the object has just changed, so it was left alone: run the fix again")
	case apierrors.IsForbidden(err):
		return StoppedError(fmt.Sprintf("%s: %v", what, err))
	}
	return fmt.Errorf("%s: %w", what, err)
}

// confirm reads the cluster, less and less often, until the change has had its effect.
func (d Doctor) confirm(ctx context.Context, change checks.Change, options FixOptions) error {
	if change.Done == nil {
		return nil
	}
	options.Progress("Waiting until " + change.Expect + ".")
	deadline := time.Now().Add(options.Timeout)
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 5*time.Second) {
		if _, in, err := d.read(ctx); err == nil && ctx.Err() == nil && change.Done(in) {
			return nil
		}
		left := time.Until(deadline)
		if left <= 0 || sleep(ctx, min(pause, left)) != nil {
			return StoppedError("the change was made, but it is not yet true that " + change.Expect + ": examine the cluster again later")
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}
