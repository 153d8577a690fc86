package capimove

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

const (
	capiGroup = "cluster.x-k8s.io"

	// movedAnnotation names, on a Cluster of the source, the move that paused it.
	movedAnnotation = "furrow.dev/moved-by"
	// copiedAnnotation names, on the target, the move that created an object. Activation removes it, so
	// that nothing in use can be taken for a copy.
	copiedAnnotation = "furrow.dev/copied-by"
	// pausedAnnotation stops controllers whatever its value. A move's ID as the value tells its pause from the user's.
	pausedAnnotation = clusterv1.PausedAnnotation
)

// Ref names an object on either cluster.
type Ref struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func (r Ref) String() string {
	return r.Kind + " " + strings.TrimPrefix(r.Namespace+"/"+r.Name, "/")
}

func (r Ref) groupKind() schema.GroupKind { return schema.GroupKind{Group: r.Group, Kind: r.Kind} }

func (r Ref) is(capiKind string) bool { return r.Group == capiGroup && r.Kind == capiKind }

// isData is true for Secrets and ConfigMaps, which no controller of Cluster API acts on.
func (r Ref) isData() bool { return r.Group == "" }

// kubectl is the object as kubectl's arguments.
func (r Ref) kubectl() string {
	words := strings.ToLower(r.groupKind().String()) + " " + r.Name
	if r.Namespace != "" {
		words += " -n " + r.Namespace
	}
	return words
}

func compareRefs(a, b Ref) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Group, b.Group))
}

func isCAPIGroup(group string) bool {
	return group == capiGroup || strings.HasSuffix(group, "."+capiGroup)
}

// object is any provider's object, so its shape is not known.
type object struct{ *unstructured.Unstructured }

func (o object) ref() Ref {
	return Ref{Group: o.GroupVersionKind().Group, Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()}
}

func (o object) text(path ...string) string {
	value, _, _ := unstructured.NestedString(o.Object, path...)
	return value
}

func (o object) flag(path ...string) bool {
	value, _, _ := unstructured.NestedBool(o.Object, path...)
	return value
}

func (o object) annotation(key string) string { return o.GetAnnotations()[key] }

func (o object) hasAnnotation(key string) bool {
	_, found := o.GetAnnotations()[key]
	return found
}

func (o object) hasLabel(key string) bool {
	_, found := o.GetLabels()[key]
	return found
}

func (o object) annotate(key, value string) {
	annotations := map[string]string{}
	maps.Copy(annotations, o.GetAnnotations())
	annotations[key] = value
	o.SetAnnotations(annotations)
}

// condition reports whether a condition is true, in either contract's place for it.
func (o object) condition(name string) bool {
	current, _, _ := unstructured.NestedSlice(o.Object, "status", "conditions")
	transitional, _, _ := unstructured.NestedSlice(o.Object, "status", "v1beta2", "conditions")
	return slices.ContainsFunc(slices.Concat(current, transitional), func(item any) bool {
		fields, _ := item.(map[string]any)
		return fields["type"] == name && fields["status"] == string(metav1.ConditionTrue)
	})
}

// held reports whether controllers are told to leave the object alone. Some providers read only the
// object's own annotation, and others only its Cluster's spec.
func (o object) held() bool {
	return o.ref().isData() || o.hasAnnotation(pausedAnnotation) && (!o.ref().is("Cluster") || o.flag("spec", "paused"))
}

// unsettled says what a Cluster or a Machine still waits for, if anything.
func (o object) unsettled() string {
	switch ref := o.ref(); {
	case ref.is("Machine") && o.text("status", "nodeRef", "name") == "":
		return "it has no node"
	case !ref.is("Cluster"):
		return ""
	case !o.flag("status", "initialization", "infrastructureProvisioned"):
		return "its infrastructure is not provisioned"
	case !o.condition(clusterv1.ClusterControlPlaneInitializedCondition),
		o.text("spec", "controlPlaneRef", "name") != "" && !o.flag("status", "initialization", "controlPlaneInitialized"):
		return "its control plane is not initialised"
	}
	return ""
}

// clustersLast orders objects so that what depends on a Cluster comes before it.
func clustersLast(objects []object) []object {
	isCluster := func(o object) bool { return o.ref().is("Cluster") }
	return append(where(objects, func(o object) bool { return !isCluster(o) }), where(objects, isCluster)...)
}

func where(objects []object, keep func(object) bool) []object {
	return slices.DeleteFunc(slices.Clone(objects), func(o object) bool { return !keep(o) })
}

func refs(objects []object) []Ref {
	all := make([]Ref, len(objects))
	for i, o := range objects {
		all[i] = o.ref()
	}
	slices.SortFunc(all, compareRefs)
	return all
}
