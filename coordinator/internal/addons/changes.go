package addons

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// The values of Difference.Action.
const (
	ActionInstall = "install"
	ActionUpgrade = "upgrade"
	// ActionLeave: the addon has left the cluster file, and stays installed.
	ActionLeave = "leave"
)

// Difference is what a change of the cluster file means for one addon.
type Difference struct {
	Action, Name, Detail string

	from, to Addon
}

// Differences lists the addons that a change of spec concerns. Node counts concern none: they shape an
// addon's values only when it is installed or changed for another reason.
func Differences(old, next spec.Spec) []Difference {
	differences, _ := differences(old, next) // a spec that cannot be planned is refused by Changed
	return differences
}

func differences(old, next spec.Spec) ([]Difference, error) {
	before, beforeErr := Plan(old)
	after, afterErr := Plan(next)
	resized := old
	resized.Cluster = next.Cluster
	unchanged, resizedErr := Plan(resized)
	if err := errors.Join(beforeErr, afterErr, resizedErr); err != nil {
		return nil, err
	}
	var found []Difference
	for _, addon := range after {
		switch from, installed := find(before, addon.Name); {
		case !installed:
			found = append(found, Difference{Action: ActionInstall, Name: addon.Name, Detail: addon.Origin(), to: addon})
		case !slices.ContainsFunc(unchanged, addon.sameAs):
			found = append(found, Difference{ActionUpgrade, addon.Name, describeUpgrade(from, addon), from, addon})
		}
	}
	for _, addon := range before {
		if _, stays := find(after, addon.Name); !stays {
			found = append(found, Difference{Action: ActionLeave, Name: addon.Name, Detail: "it has left the cluster file, but stays installed", from: addon})
		}
	}
	return found, nil
}

func find(plan []Addon, name string) (Addon, bool) {
	if i := slices.IndexFunc(plan, func(a Addon) bool { return a.Name == name }); i >= 0 {
		return plan[i], true
	}
	return Addon{}, false
}

func (a Addon) sameAs(b Addon) bool { return a.Name == b.Name && a.fingerprint() == b.fingerprint() }

// fingerprint differs whenever Install would write something else.
func (a Addon) fingerprint() string {
	m := a.Manifest
	parts := []string{a.Namespace, a.podSecurity, a.Digest(), m.URL, m.File.SHA256, m.Version, fmt.Sprint(m.Inline)}
	if m.Template != "" {
		a.shape.GitSecret = a.shape.gitSecret(func(file spec.LocalFile) []byte { return []byte(file.SHA256) })
		text, _ := a.renderTemplate() // Install reports a template that fails
		parts = append(parts, string(text))
	}
	return strings.Join(parts, "\n")
}

func describeUpgrade(from, to Addon) string {
	if from.version() != to.version() && from.version() != "" && to.version() != "" {
		return fmt.Sprintf("from %s to %s", from.version(), to.version())
	}
	return to.Origin() + ", with other settings or contents"
}

// Changed names the addons whose steps a change of spec reopens, or refuses a change that they cannot
// follow. done says whether an addon's step has finished. Until it has, the old spec's version may never
// have run, and Install holds the new one against the release itself.
func Changed(old, next spec.Spec, done func(step string) bool) (reopen []string, err error) {
	found, err := differences(old, next)
	for _, d := range found {
		if d.Action != ActionLeave {
			reopen = append(reopen, d.Name)
		}
		switch {
		case d.Action != ActionUpgrade || !done(d.Name):
		case d.from.IsChart() && (d.from.Namespace != d.to.Namespace || !d.to.IsChart()):
			err = errors.Join(err, fmt.Errorf("%s is a Helm release in namespace %s, and cannot become anything else: "+
				"change it back, or add the new one under another name", d.Name, d.from.Namespace))
		default:
			err = errors.Join(err, d.to.checkJump(d.from.version(), d.to.version()))
		}
	}
	return reopen, err
}

// checkJump refuses a change of version that upstream does not support. One that is not known passes.
func (a Addon) checkJump(from, to string) error {
	have, haveErr := version.ParseSemantic(from)
	want, wantErr := version.ParseSemantic(to)
	switch {
	case !a.stepwise || haveErr != nil || wantErr != nil:
		return nil //nolint:nilerr // a version that cannot be read shows no jump
	case want.LessThan(have):
		return fmt.Errorf("%s cannot go from %s back to %s, as it supports no downgrade: set addons.overrides.%[1]s.version to %[2]s or later", a.Name, from, to)
	case want.Major() != have.Major() || want.Minor() > have.Minor()+1:
		return fmt.Errorf("%s cannot go from %s to %s, as it supports one minor version at a time: set addons.overrides.%[1]s.version to a %[4]d.%[5]d release first",
			a.Name, from, to, have.Major(), have.Minor()+1)
	}
	return nil
}

func sameVersion(a, b string) bool { return strings.TrimPrefix(a, "v") == strings.TrimPrefix(b, "v") }

func newer(a, b string) bool {
	first, firstErr := version.ParseSemantic(a)
	second, secondErr := version.ParseSemantic(b)
	return firstErr == nil && secondErr == nil && second.LessThan(first)
}
