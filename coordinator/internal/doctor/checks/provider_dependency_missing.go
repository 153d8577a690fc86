package checks

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/furrow-dev/furrow/coordinator/internal/doctor/survey"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// ProviderDependencyMissing is raised when a Cluster API provider needs an API that the cluster does not serve.
const ProviderDependencyMissing finding.Code = "ProviderDependencyMissing"

// orcGroup is the API of the OpenStack Resource Controller, which the OpenStack provider needs from v0.12.
const orcGroup = "openstack.k-orc.cloud"

// missingKind matches controller-runtime's complaint, whether or not a logger has escaped its quotes.
var missingKind = regexp.MustCompile(`no matches for kind \\*"(\w+)\\*" in version \\*"([\w.-]+)/`)

func providerDependencyMissing() Check {
	return Check{Code: ProviderDependencyMissing, Uses: []string{deployments, pods, survey.Logs}, Look: func(in Input) []Suspect {
		return gather(in.providers(), func(d survey.Deployment) *Suspect {
			group, evidence := in.missingAPI(d)
			if group == "" {
				return nil
			}
			s := &Suspect{
				Subject: d.Key(), Scope: providerScope(d), Summary: "the provider needs the API " + group + ", which is not installed",
				Facts: append(in.workloadFacts(d), evidence), Remedy: "Install what serves " + group + ". The provider then recovers by itself.",
			}
			if group == orcGroup {
				s.Remedy = "Install ORC, the OpenStack Resource Controller. It is no provider, so neither clusterctl nor the operator installs it."
			}
			return s
		})
	}}
}

func (in Input) missingAPI(d survey.Deployment) (group string, evidence Fact) {
	pods := in.PodsOf(d)
	for _, pod := range pods {
		for _, line := range append([]string{pod.Problem}, pod.Log...) {
			if match := missingKind.FindStringSubmatch(line); match != nil && !in.Groups[match[2]] {
				return match[2], fact("Pod "+pod.Key(), "it logs that kind %s of %s does not exist", match[1], match[2])
			}
		}
	}
	if d.Labels[survey.LabelProvider] == "infrastructure-openstack" && !in.Groups[orcGroup] {
		crashing := slices.ContainsFunc(pods, func(p survey.Pod) bool { return p.Crashing })
		// Between its crashes this provider is ready for minutes, so its version is evidence enough.
		if installed := imageVersion(d); (installed == nil && crashing) || (installed != nil && installed.AtLeast(version.MajorMinor(0, 12))) {
			return orcGroup, fact("API discovery", "%s is not served, and the OpenStack provider needs it from v0.12", orcGroup)
		}
	}
	waiting := slices.ContainsFunc(pods, func(p survey.Pod) bool {
		return mentions(p.Problem, "containercreating") && in.At.Sub(p.Since) > time.Minute
	})
	if waiting && !in.Groups["cert-manager.io"] && !strings.HasPrefix(d.Namespace, "cattle-") {
		return "cert-manager.io", fact("API discovery", "cert-manager.io is not served, so the provider's webhook certificate is never issued")
	}
	return "", Fact{}
}

func imageVersion(d survey.Deployment) *version.Version {
	for _, container := range d.Spec.Template.Spec.Containers {
		name, _, _ := strings.Cut(path.Base(container.Image), "@")
		_, tag, _ := strings.Cut(name, ":")
		if parsed, err := version.ParseGeneric(tag); err == nil {
			return parsed
		}
	}
	return nil
}

// providerScope lets the core provider's failure explain every Machine's. Which Machines another
// provider serves is not known, so its failure hides none.
func providerScope(d survey.Deployment) string {
	if d.Labels[survey.LabelProvider] == "cluster-api" {
		return ""
	}
	return d.Key()
}
