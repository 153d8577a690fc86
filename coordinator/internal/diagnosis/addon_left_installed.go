package diagnosis

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// AddonLeftInstalled is raised for a release that Furrow made and that the cluster file no longer has.
const AddonLeftInstalled finding.Code = "AddonLeftInstalled"

func addonLeftInstalled() Rule {
	return Rule{Code: AddonLeftInstalled, Check: func(in Input) []Suspicion {
		var found []Suspicion
		for _, key := range slices.Sorted(maps.Keys(in.Kubernetes.Releases)) {
			release := in.Kubernetes.Releases[key]
			namespace, name, _ := strings.Cut(key, "/")
			addon, planned := in.Graph.Addon(name)
			if planned && addon.Key() == key || release.Digest == "" || release.Status == "uninstalled" {
				continue
			}
			found = append(found, Suspicion{Scope: name, Finding: finding.Finding{
				Severity: finding.Warning, Subject: key,
				Summary:  "the addon has left the cluster file, but stays installed: Furrow uninstalls nothing",
				Evidence: []finding.Evidence{finding.Seen("kubernetes", release.UpdatedAt, "Furrow wrote revision %d, which is %s", release.Revision, release.Status)},
				Remedy:   fmt.Sprintf("Put it back in the file, or remove it with `helm -n %s uninstall %s`.", namespace, name),
			}})
		}
		return found
	}}
}
