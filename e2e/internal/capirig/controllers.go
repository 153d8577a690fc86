package capirig

import (
	"net/http"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const pausedAnnotation = "cluster.x-k8s.io/paused"

// react does what controllers would on seeing a write, before its answer is sent: so they win every race.
// What would harm a real machine fails the test.
func (r *Rig) react(s *Server, w Write, o *Object) {
	switch {
	case o == nil:
		return
	case s == r.Source && w.Method == http.MethodDelete:
		r.t.Errorf("%s deletes from the source", w)
	case o.GetDeletionTimestamp() != nil && strings.HasPrefix(o.GetAPIVersion(), "infrastructure."):
		// KubeVirt's provider, for one, does not look at the pause then.
		r.t.Errorf("after %s, the provider sees that %s is being deleted, and deletes what it stands for", w, ID(o))
	case len(o.GetFinalizers()) == 0 && (w.Method == http.MethodDelete || o.GetDeletionTimestamp() != nil):
		r.collect(s, w)
		return
	}
	s.note(o)
	if s == r.Target {
		r.reconcile(o)
	}
	if o.GetDeletionTimestamp() != nil && !paused(o) {
		r.t.Errorf("after %s, %s is being deleted and is not paused", w, ID(o))
	}
	if source, target := running(r.Source, o.GetNamespace()), running(r.Target, o.GetNamespace()); source != "" && target != "" {
		r.t.Errorf("after %s both clusters act: %s on the source, and %s on the target", w, source, target)
	}
}

// collect is the garbage collector, which would delete dependents together with their finalizers.
func (r *Rig) collect(s *Server, w Write) {
	for _, gone := range s.known() {
		if !strings.HasSuffix(w.Path, path.Join("/namespaces", gone.GetNamespace(), kindNamed(gone.GetKind()).resource.Resource, gone.GetName())) {
			continue
		}
		s.forget(ID(gone))
		for _, dependent := range s.known() {
			for _, owner := range dependent.GetOwnerReferences() {
				if owner.UID == gone.GetUID() {
					r.t.Errorf("after %s, the garbage collector deletes %s", w, ID(dependent))
				}
			}
		}
	}
}

// reconcile follows Cluster API's core controllers, which add their finalizer before they look at the pause.
func (r *Rig) reconcile(o *Object) {
	kind := o.GetKind()
	if kind != "Cluster" && kind != "Machine" || o.GetDeletionTimestamp() != nil {
		return
	}
	if len(o.GetFinalizers()) == 0 {
		r.Target.Patch(ID(o), "metadata: {finalizers: ["+strings.ToLower(kind)+".cluster.x-k8s.io]}")
	}
	if kind == "Cluster" && !paused(o) && !r.TargetIdle.Load() {
		r.TakeOver(o.GetNamespace(), o.GetName())
	}
}

// TakeOver gives a Cluster on the target, and its Machines, the status that its controllers would find.
func (r *Rig) TakeOver(namespace, name string) {
	r.Target.Patch("Cluster "+namespace+"/"+name, `
status:
  initialization: {infrastructureProvisioned: true, controlPlaneInitialized: true}
  conditions: [{type: ControlPlaneInitialized, status: "True", reason: Initialized, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}]`, "status")
	for _, o := range r.Target.known() {
		cluster, _, _ := unstructured.NestedString(o.Object, "spec", "clusterName")
		if o.GetKind() == "Machine" && o.GetNamespace() == namespace && cluster == name && !paused(o) {
			r.Target.Patch(ID(o), "status: {nodeRef: {name: "+o.GetName()+"}}", "status")
		}
	}
}

// paused takes the narrowest view: a provider may read only its own object's annotation, or only the Cluster's spec.
func paused(o *Object) bool {
	_, annotated := o.GetAnnotations()[pausedAnnotation]
	inSpec, _, _ := unstructured.NestedBool(o.Object, "spec", "paused")
	return annotated && (inSpec || o.GetKind() != "Cluster")
}

// running names an object that stands for infrastructure and is not paused.
func running(s *Server, namespace string) string {
	for _, o := range s.known() {
		if kind := o.GetKind(); o.GetNamespace() == namespace && !paused(o) && (strings.HasSuffix(kind, "Cluster") || strings.Contains(kind, "Machine")) {
			return ID(o)
		}
	}
	return ""
}
