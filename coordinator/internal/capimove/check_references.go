package capimove

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// references finds what a moving object names, the source has, and the target would lack.
func (in inspection) references() (findings []finding.Finding) {
	for _, ref := range slices.SortedFunc(maps.Keys(in.referred), compareRefs) {
		needed, code := in.source.byRef[ref], codeReferenceLeftBehind
		if ref.Kind == "Secret" || strings.HasSuffix(ref.Kind, "Identity") {
			code = codeCredentialsLeftBehind
		}
		switch theirs, onTarget := in.target.byRef[ref]; {
		case in.moves(needed) || in.belongs(needed) && isCAPIGroup(ref.Group): // the latter has its own finding
		case !onTarget:
			findings = append(findings, blocker(code, ref.String(), "the target will need it, and it would not move", in.carry(needed), in.referred[ref]))
		case contentDifference(needed, theirs) != "":
			findings = append(findings, warning(code, ref.String(), "the target has its own, which differs",
				"Make sure that it leads to the same infrastructure, or the target will make new machines.",
				in.referred[ref], seen("both clusters", "%s differs", contentDifference(needed, theirs))))
		}
	}
	return findings
}

func (in inspection) isReferredTo(ref Ref) bool {
	_, found := in.referred[ref]
	return found
}

// findReferred maps each object of the source that a moving one names to the first place that does.
func (p *plan) findReferred() map[Ref]finding.Evidence {
	referred := map[Ref]finding.Evidence{}
	for _, from := range refs(p.objects) {
		walk("spec", "spec", p.source.byRef[from].Object["spec"], func(path string, named Ref) {
			for _, ref := range p.source.resolve(named, from.Namespace) {
				if _, known := referred[ref]; !known {
					referred[ref] = seen("source", "%s names it in %s", from, path)
				}
			}
		})
	}
	return referred
}

// resolve finds the objects that a reference may mean, as it often leaves out its group and namespace.
func (s survey) resolve(named Ref, namespace string) (found []Ref) {
	for name := range s.kinds {
		if name.Kind != named.Kind || named.Group != "" && named.Group != name.Group {
			continue
		}
		for _, namespace := range []string{cmp.Or(named.Namespace, namespace), ""} {
			ref := Ref{Group: name.Group, Kind: name.Kind, Namespace: namespace, Name: named.Name}
			if _, exists := s.byRef[ref]; exists {
				found = append(found, ref)
			}
		}
	}
	return found
}

// walk visits whatever looks like a reference by Kubernetes' conventions. A false one does no harm
// unless the source has an object of just that kind and name.
func walk(path, key string, value any, visit func(path string, named Ref)) {
	switch value := value.(type) {
	case string:
		if stem, found := strings.CutSuffix(key, "Name"); found && impliedKind(stem, "") != "" {
			visit(path, Ref{Kind: impliedKind(stem, ""), Name: value})
		}
	case []any:
		for _, item := range value {
			walk(path+"[]", key, item, visit)
		}
	case map[string]any:
		if key == "virtualMachineTemplate" {
			return // it names objects of the cluster that runs the VMs
		}
		text := func(key string) string {
			s, _ := value[key].(string)
			return s
		}
		if kind := cmp.Or(text("kind"), impliedKind(key, text("type"))); kind != "" && text("name") != "" {
			group, _, versioned := strings.Cut(text("apiVersion"), "/")
			if !versioned {
				group = text("apiGroup")
			}
			visit(path, Ref{Group: group, Kind: kind, Namespace: text("namespace"), Name: text("name")})
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			walk(path+"."+key, key, value[key], visit)
		}
	}
}

// impliedKind is the kind that a field's name stands for. OpenStack's identityRef has a type in place of a kind.
func impliedKind(key, identityType string) string {
	switch key = strings.ToLower(key); {
	case key == "identityref" && identityType == "ClusterIdentity":
		return "OpenStackClusterIdentity"
	case key == "identityref", strings.Contains(key, "secret"), strings.Contains(key, "credentials"):
		return "Secret"
	case strings.Contains(key, "configmap"):
		return "ConfigMap"
	}
	return ""
}
