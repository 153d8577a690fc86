package checks

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/furrow-dev/furrow/coordinator/internal/doctor/survey"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// ScratchClassMissing is raised when CDI has no usable storage class for an import's scratch space.
const ScratchClassMissing finding.Code = "ScratchClassMissing"

// staticClass is the class of the upgrade image. Harvester refuses scratch claims of it.
const staticClass = "longhorn-static"

func scratchClassMissing() Check {
	return Check{
		Code: ScratchClassMissing, Fixable: true, Needs: []string{cdiConfigs}, Uses: []string{upgrades, pods, claims, settings},
		Look: func(in Input) []Suspect {
			if !in.Harvester.HasImporter || usableForScratch(in.Harvester.ScratchClass) {
				return nil
			}
			s := Suspect{
				Severity: in.refusesUpgrade(), Subject: "cdi", Plan: in.setScratchClass(),
				Summary: "CDI has no usable class for scratch space, so an upgrade would stall at its image download",
				Facts:   []Fact{fact("CDIConfig config", "status.scratchSpaceStorageClass is %q", in.Harvester.ScratchClass)},
			}
			s.Remedy = s.Plan.remedy(ScratchClassMissing, "name a class on the CDI object",
				"Set spec.config.scratchSpaceStorageClass on cdis/cdi (not on CDIConfig) to a class with 8 GB free.")
			upgrade, running := in.upgrade()
			switch image := upgrade.Conditions.Get("ImageReady"); {
			case image.Status == "Unknown" && len(in.starvedImporters()) > 0:
				s.Severity, s.Summary = finding.Blocker, "the upgrade's image cannot be imported, as CDI has no usable class for scratch space"
				s.Facts = append(s.Facts, fact("Upgrade "+upgrade.Key(), "%s", image))
				s.Facts = append(s.Facts, podFacts(in.starvedImporters())...)
			case !in.importsUpgradeWithCDI() || (running && image.Status == "True"):
				return nil
			}
			return []Suspect{s}
		},
	}
}

func usableForScratch(class string) bool {
	return class != "" && class != staticClass && class != "vmstate-persistence"
}

// importsUpgradeWithCDI takes a version that cannot be parsed for a recent one.
func (in Input) importsUpgradeWithCDI() bool {
	installed, err := version.ParseGeneric(in.Harvester.Version)
	return err != nil || installed.AtLeast(version.MajorMinor(1, 7))
}

func (in Input) importers() []survey.Pod {
	return slices.DeleteFunc(slices.Clone(in.Pods), func(p survey.Pod) bool {
		return p.Namespace != harvesterNamespace || !strings.HasPrefix(p.Name, "importer-")
	})
}

// starvedImporters are pending without their scratch claim. Deleting one loses no download.
func (in Input) starvedImporters() []survey.Pod {
	return slices.DeleteFunc(in.importers(), func(p survey.Pod) bool {
		_, exists := byKey(in.Claims, p.Namespace+"/"+strings.TrimPrefix(p.Name, "importer-")+"-scratch")
		return p.Phase != "Pending" || p.Deleting() || exists || !in.Knows(claims)
	})
}

func (in Input) setScratchClass() Plan {
	if reason := in.unread(cdis, classes); reason != "" {
		return refuse("%s", reason)
	}
	class := ""
	for _, c := range in.Classes {
		isDefault := c.Annotations["storageclass.kubernetes.io/is-default-class"] == "true"
		if usableForScratch(c.Name) && (isDefault || (c.Name == "harvester-longhorn" && class == "")) {
			class = c.Name
		}
	}
	switch {
	case in.Harvester.CDI.Name == "":
		return refuse("there is no CDI object")
	case class == "":
		return refuse("there is neither a usable default class nor harvester-longhorn")
	}
	changes := []Change{{
		Resource: cdis, Object: in.Harvester.CDI, Spec: fmt.Sprintf(`{"config":{"scratchSpaceStorageClass":%q}}`, class),
		Expect: "CDI reports class " + class, Done: func(in Input) bool { return in.Harvester.ScratchClass == class },
	}}
	for _, pod := range in.starvedImporters() {
		changes = append(changes, Change{
			Resource: pods, Object: pod.Object, Expect: "the importer has its scratch claim",
			Done: func(in Input) bool {
				upgrade, _ := in.upgrade()
				_, recreated := byKey(in.Pods, pod.Key())
				return upgrade.Conditions.Get("ImageReady").Status == "True" ||
					(recreated && in.Knows(claims) && len(in.starvedImporters()) == 0)
			},
		})
	}
	return Plan{Changes: changes}
}
