// Package capimove moves Cluster API objects between management clusters, so that they are never active on both.
//
// clusterctl's library chooses and copies the objects. Around it are checks, a journal, a verification and a
// commit. Nothing is ever deleted from the source, and every step can be repeated.
package capimove

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// Move is a request to move objects from one cluster to another.
type Move struct {
	From, To *Side
	// Namespace limits the move. Empty means every namespace.
	Namespace string
	// Timeout limits each wait for controllers.
	Timeout time.Duration
	// Progress is told of each step as it begins.
	Progress func(line string)
}

// Report is where a move stands. A blocker among its findings is what ended the run.
type Report struct {
	Phase     Phase  `json:"phase"`
	Source    string `json:"source"`
	Target    string `json:"target"`
	Namespace string `json:"namespace,omitempty"`
	// Objects are those that move or, after an abort, those that this run removed from the target.
	Objects  []Ref             `json:"objects"`
	Findings []finding.Finding `json:"findings"`
}

// run is one process's part in a move.
type run struct {
	Move
	journal        *journal
	source, target catalogue
	targetID       types.UID
	// targetErr says why the target cannot be used.
	targetErr error
	objects   []Ref
	warnings  []finding.Finding
}

// Run begins the move, or resumes it.
func (m Move) Run(ctx context.Context) (Report, error) {
	return m.with(ctx, func(r *run) error { return r.forward(ctx) })
}

// DryRun makes the checks that Run would make now, and writes nothing.
func (m Move) DryRun(ctx context.Context) (Report, error) {
	return m.with(ctx, func(r *run) error {
		if err := r.mayGoOn(); err != nil || r.committed() {
			return err
		}
		return r.preflight(ctx)
	})
}

// Abort gives the objects back to the source and removes their copies, unless the move is committed.
func (m Move) Abort(ctx context.Context) (Report, error) {
	return m.with(ctx, func(r *run) error { return r.abort(ctx) })
}

func (m Move) with(ctx context.Context, body func(*run) error) (Report, error) {
	r := &run{Move: m}
	err := r.open(ctx)
	if err == nil {
		err = body(r)
	}
	report := Report{
		Source: m.From.Server, Target: m.To.Server, Namespace: m.Namespace,
		Objects: append([]Ref{}, r.objects...), Findings: []finding.Finding{},
	}
	if r.journal != nil {
		report.Phase = r.journal.Phase
	}
	if blocked, ok := errors.AsType[blockedError](err); ok {
		report.Findings, err = blocked.findings, ctx.Err()
	}
	report.Findings = append(report.Findings, r.warnings...)
	return report, err
}

func (r *run) open(ctx context.Context) error {
	sourceID, err := r.From.identity(ctx)
	if err != nil {
		return blockedBy(unreachable("source", r.From, err))
	}
	if r.journal, err = openJournal(ctx, r.From, r.Namespace); err != nil {
		return err
	}
	if r.source, err = r.From.readCatalogue(ctx, catalogue{}); err != nil {
		return err
	}
	if r.targetID, r.targetErr = r.To.identity(ctx); r.targetErr == nil {
		r.target, r.targetErr = r.To.readCatalogue(ctx, r.source)
	}
	if r.targetID == sourceID {
		return InputError("--from and --to lead to the same cluster: give the kubeconfigs, or contexts, of two")
	}
	return nil
}

func (r *run) committed() bool { return r.journal.Phase == Committed || r.journal.Phase == Done }

func (r *run) begun() bool { return r.journal.Phase != NotStarted && r.journal.Phase != Aborted }

func (r *run) mayGoOn() error {
	switch {
	case r.targetErr != nil:
		return blockedBy(unreachable("target", r.To, r.targetErr))
	case r.journal.Phase == Aborting:
		return blockedBy(blocker(codeAnotherMove, "journal", "an abort has not finished", "Run this again with --abort, and then without.",
			seen("source", "the journal says %s", Aborting)))
	case r.begun() && r.journal.Target != r.targetID:
		remedy := "Give that cluster as --to, or end that move with --abort."
		if r.committed() {
			remedy = "That cluster has the objects now. To move them on, give it as --from."
		}
		return blockedBy(blocker(codeAnotherMove, "journal", "these objects are in a move to another cluster", remedy,
			seen("source", "the move to %s is %s", r.journal.TargetServer, r.journal.Phase)))
	}
	return nil
}

// forward is the whole move.
func (r *run) forward(ctx context.Context) error {
	if err := r.mayGoOn(); err != nil {
		return err
	}
	steps := []func(context.Context) error{r.preflight, r.begin, r.copyVerified, r.commit, r.activate, r.awaitTarget}
	if r.committed() {
		steps = []func(context.Context) error{r.confirmFence, r.activate, r.awaitTarget}
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) preflight(ctx context.Context) error {
	r.Progress("Checking both clusters")
	p, err := makePlan(ctx, r.source, r.Namespace)
	if err != nil {
		return err
	}
	if _, err := r.check(ctx, p); err != nil {
		return err
	}
	if len(p.clusters()) == 0 {
		return NotFoundError(fmt.Sprintf("%s has no Cluster to move: check --from and --namespace", r.From.Server))
	}
	return nil
}

func (r *run) begin(ctx context.Context) error {
	if !r.begun() {
		r.journal.entry = entry{
			ID: idPrefix + strings.ToLower(rand.Text()[:10]), Phase: r.journal.Phase, Target: r.targetID, TargetServer: r.To.Server,
		}
	}
	return r.journal.write(ctx, Copying)
}

func (r *run) commit(ctx context.Context) error {
	r.Progress("Committing")
	r.journal.Clusters = nil
	for _, ref := range r.objects {
		if ref.is("Cluster") {
			r.journal.Clusters = append(r.journal.Clusters, ref)
		}
	}
	return r.journal.write(ctx, Committed)
}

// await repeats look until it finds nothing, and ends with its last findings after the timeout.
func (r *run) await(ctx context.Context, what string, look func() ([]finding.Finding, error)) error {
	deadline := time.Now().Add(r.Timeout)
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 3*time.Second) {
		findings, err := look()
		if err != nil || len(findings) == 0 {
			return err
		}
		if !time.Now().Before(deadline) {
			return blockedBy(findings...)
		}
		if what != "" {
			r.Progress("Waiting for " + what)
			what = ""
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(pause, time.Until(deadline))):
		}
	}
}
