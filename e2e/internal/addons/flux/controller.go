// Package flux stands in for Flux Operator and for Flux's source, kustomize and helm controllers. Helm and
// Kustomize are the real libraries, which is why these programs have a binary of their own.
package flux

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/furrow-dev/furrow/e2e/internal/addons/control"
	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
	"github.com/furrow-dev/furrow/e2e/internal/addons/pod"
)

// pollInterval takes the place of the objects' own intervals, and of upstream's back-off.
const pollInterval = 2 * time.Second

// Run runs the program of that name until it fails or ctx ends.
func Run(ctx context.Context, name string) error {
	run, known := map[string]func(context.Context, pod.Container) error{
		"flux-operator": operate, "source-controller": fetchSources, "kustomize-controller": kustomize, "helm-controller": manageReleases,
	}[name]
	if !known {
		return fmt.Errorf("%s runs only inside the images that furrow-lab-upstream serves", name)
	}
	return pod.Start(ctx, name, "flux", nil, func(ctx context.Context, c pod.Container) error {
		if err := pod.Healthy(ctx, ":8081"); err != nil {
			return err
		}
		return run(ctx, c)
	})
}

// object is any of Flux's kinds.
type object[S any] struct {
	kube.Object
	Spec   S
	Status status
}

type status struct {
	ObservedGeneration  int64              `json:"observedGeneration,omitempty"`
	Conditions          []metav1.Condition `json:"conditions,omitempty"`
	Artifact            artifact           `json:"artifact,omitzero"`
	LastAppliedRevision string             `json:"lastAppliedRevision,omitempty"`
	Inventory           inventory          `json:"inventory,omitzero"`
	History             []snapshot         `json:"history,omitempty"`
	StorageNamespace    string             `json:"storageNamespace,omitempty"`
}

type artifact struct {
	Revision string `json:"revision"`
}

// reference points at another of Flux's objects.
type reference struct{ Kind, Name, Namespace string }

// condition returns Ready, which is empty if it speaks of an earlier generation.
func (o *object[S]) condition() metav1.Condition {
	if c := meta.FindStatusCondition(o.Status.Conditions, "Ready"); c != nil && c.ObservedGeneration == o.Generation {
		return *c
	}
	return metav1.Condition{}
}

func (o *object[S]) ready() bool { return o.condition().Status == metav1.ConditionTrue }

// outcome is what a pass has to say in the Ready condition. The zero value changes nothing.
type outcome struct {
	status          metav1.ConditionStatus
	reason, message string
}

func succeeded(reason, format string, args ...any) outcome {
	return outcome{metav1.ConditionTrue, reason, fmt.Sprintf(format, args...)}
}

func failed(reason, format string, args ...any) outcome {
	return outcome{metav1.ConditionFalse, reason, fmt.Sprintf(format, args...)}
}

func pathOf(kind, namespace string, name ...string) string {
	const source = "source.toolkit.fluxcd.io/v1"
	resource := map[string][2]string{
		"FluxInstance":  {"fluxcd.controlplane.io/v1", "fluxinstances"},
		"GitRepository": {source, "gitrepositories"}, "OCIRepository": {source, "ocirepositories"}, "HelmRepository": {source, "helmrepositories"},
		"Kustomization": {"kustomize.toolkit.fluxcd.io/v1", "kustomizations"},
		"HelmRelease":   {"helm.toolkit.fluxcd.io/v2", "helmreleases"},
	}[kind]
	return kube.Path(resource[0], namespace, resource[1], name...)
}

// get reads what a reference names, in the referrer's namespace unless it gives another.
func get[S any](ctx context.Context, api *kube.Client, namespace string, ref reference) (*object[S], error) {
	if ref.Namespace != "" {
		namespace = ref.Namespace
	}
	o := new(object[S])
	return o, api.Get(ctx, pathOf(ref.Kind, namespace, ref.Name), o)
}

// unready returns the outcome of an object that waits for another of its kind, if it does.
func unready(ctx context.Context, api *kube.Client, kind, namespace string, dependencies []reference) (outcome, bool) {
	for _, ref := range dependencies {
		ref.Kind = kind
		if other, err := get[struct{}](ctx, api, namespace, ref); err != nil {
			return failed("DependencyNotReady", "unable to get '%s' dependency: %v", ref.Name, err), true
		} else if !other.ready() {
			return failed("DependencyNotReady", "dependency '%s' is not ready", other.Key()), true
		}
	}
	return outcome{}, false
}

// reconcile gives each object of a kind a goroutine that makes passes over it, for as long as it exists.
func reconcile[S any](ctx context.Context, c pod.Container, kind string, pass func(context.Context, *object[S]) outcome) {
	var running sync.Map
	loop := c.API.NewLoop()
	all := kube.Watch[kube.Object](ctx, loop, pathOf(kind, ""))
	loop.Run(ctx, func(ctx context.Context) error {
		for _, o := range all.Items() {
			if _, started := running.LoadOrStore(o.UID, true); started {
				continue
			}
			go func() {
				for now, _ := all.Get(o.Key()); now.UID == o.UID; now, _ = all.Get(o.Key()) {
					if err := kube.Ignore(http.StatusNotFound, once(ctx, c, reference{kind, o.Name, o.Namespace}, pass)); err != nil {
						slog.Error("Reconciler error", "kind", kind, "object", o.Key(), "err", err)
					}
					if !control.Sleep(ctx, pollInterval) {
						return
					}
				}
			}()
		}
		return nil
	})
}

func once[S any](ctx context.Context, c pod.Container, ref reference, pass func(context.Context, *object[S]) outcome) error {
	o, err := get[S](ctx, c.API, "", ref)
	if err != nil {
		return err
	}
	before := fmt.Sprint(o.Status)
	if result := pass(ctx, o); result.status != "" {
		o.Status.ObservedGeneration = o.Generation
		meta.SetStatusCondition(&o.Status.Conditions, metav1.Condition{
			Type: "Ready", Status: result.status, Reason: result.reason, Message: result.message, ObservedGeneration: o.Generation,
		})
	}
	// A release may have restarted the pod network, and its history must not be lost to that.
	for fmt.Sprint(o.Status) != before {
		err := c.API.Merge(ctx, pathOf(ref.Kind, o.Namespace, o.Name, "status"), kube.Fields{"status": o.Status})
		if _, refused := errors.AsType[*kube.StatusError](err); err == nil || refused || !control.Sleep(ctx, pollInterval) {
			return err
		}
	}
	return nil
}
