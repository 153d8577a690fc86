package addons

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"helm.sh/helm/v3/pkg/release"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// fluxShape is the part of the shape that Flux needs.
type fluxShape struct {
	Flux   bool
	GitRef string
	// GitFiles holds the files behind each key of the repository's Secret, and GitSecret its data once loaded.
	GitFiles  map[string][]spec.LocalFile
	GitSecret map[string][]byte
	// ProxyPatch is a JSON patch that gives a controller the site's proxy.
	ProxyPatch string

	gitUser string
}

func fluxOf(s spec.Spec) fluxShape {
	g := s.Addons.GitOps
	f := fluxShape{Flux: g.Type == spec.Flux, GitRef: cmp.Or(g.Ref, "main"), GitFiles: map[string][]spec.LocalFile{}, gitUser: cmp.Or(g.Username, "git")}
	if !strings.HasPrefix(f.GitRef, "refs/") {
		f.GitRef = "refs/heads/" + f.GitRef
	}
	for name, file := range map[string]spec.LocalFile{"password": g.PasswordFile, "identity": g.SSHKeyFile, "known_hosts": g.KnownHostsFile, "ca.crt": g.CAFile} {
		if !file.IsZero() {
			f.GitFiles[name] = []spec.LocalFile{file}
		}
	}
	if len(s.Network.CARoots) > 0 && strings.HasPrefix(g.URL, "https://") {
		f.GitFiles["ca.crt"] = append(f.GitFiles["ca.crt"], s.Network.CARoots...)
	}
	if proxy := s.Network.Proxy; !proxy.IsZero() {
		variable := func(name, value string) string {
			return fmt.Sprintf(`{"op":"add","path":"/spec/template/spec/containers/0/env/-","value":{"name":%q,"value":%q}}`, name, value)
		}
		f.ProxyPatch = fmt.Sprintf("[%s,%s,%s]", variable("HTTP_PROXY", string(proxy.HTTP)), variable("HTTPS_PROXY", string(cmp.Or(proxy.HTTPS, proxy.HTTP))),
			variable("NO_PROXY", strings.Join(append(s.NoProxy(), ".cluster.local."), ",")))
	}
	return f
}

func (f fluxShape) gitSecret(read func(spec.LocalFile) []byte) map[string][]byte {
	data := map[string][]byte{}
	for name, files := range f.GitFiles {
		for _, file := range files {
			data[name] = fmt.Appendf(data[name], "%s\n", bytes.TrimRight(read(file), "\r\n"))
		}
	}
	if password, ok := data["password"]; ok {
		data["username"], data["password"] = []byte(f.gitUser), bytes.TrimSuffix(password, []byte("\n"))
	}
	return data
}

// fluxObject is what Furrow reads of a FluxInstance, a source or a Kustomization.
type fluxObject struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Sync *struct {
			Name string `json:"name"`
			Kind string `json:"kind"`
		} `json:"sync"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
		Artifact   struct {
			Revision string `json:"revision"`
		} `json:"artifact"`
		LastAppliedRevision string `json:"lastAppliedRevision"`
	} `json:"status"`

	title string
}

// readFlux returns an object with no conditions for one that does not exist yet.
func readFlux(ctx context.Context, api dynamic.Interface, group, kind, namespace, name string) (fluxObject, error) {
	o := fluxObject{title: fmt.Sprintf("%s %s/%s", kind, namespace, name)}
	resource, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Group: group, Version: "v1", Kind: kind})
	found, err := api.Resource(resource).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if err == nil {
		encoded, _ := found.MarshalJSON() // it was read from JSON
		err = json.Unmarshal(encoded, &o)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return o, fmt.Errorf("read %s: %w", o.title, err)
	}
	return o, nil
}

// ready is the Ready condition, which is unknown until the controller has seen the present spec.
func (o fluxObject) ready() metav1.Condition {
	if c := meta.FindStatusCondition(o.Status.Conditions, "Ready"); c != nil && c.ObservedGeneration >= o.Generation {
		return *c
	}
	return metav1.Condition{Status: metav1.ConditionUnknown}
}

// proveFlux reads the instance first: once that is ready, the objects that it makes are up to date.
func proveFlux(ctx context.Context, api dynamic.Interface, addon Addon) error {
	instance, err := readFlux(ctx, api, "fluxcd.controlplane.io", "FluxInstance", addon.Namespace, Flux)
	if err != nil || instance.Spec.Sync == nil {
		return cmp.Or(err, fluxVerdict(instance))
	}
	name := cmp.Or(instance.Spec.Sync.Name, addon.Namespace)
	source, err := readFlux(ctx, api, "source.toolkit.fluxcd.io", instance.Spec.Sync.Kind, addon.Namespace, name)
	if err != nil {
		return err
	}
	applied, err := readFlux(ctx, api, "kustomize.toolkit.fluxcd.io", "Kustomization", addon.Namespace, name)
	if err != nil {
		return err
	}
	if source.ready().Status == metav1.ConditionUnknown {
		return fluxVerdict(instance, source) // the Kustomization fails until its source has an artifact
	}
	if err := fluxVerdict(source, applied, instance); err != nil {
		return err
	}
	if revision := source.Status.Artifact.Revision; applied.Status.LastAppliedRevision != revision {
		return transient(ReasonNotReady, "%s to apply %s", applied.title, revision)
	}
	return nil
}

// fluxVerdict reports the first object that has failed, or else the first that is not ready.
func fluxVerdict(objects ...fluxObject) error {
	var waiting error
	for _, o := range objects {
		switch ready := o.ready(); {
		case ready.Status == metav1.ConditionFalse:
			return transient(ReasonFluxFailed, "%s: %s: %s", o.title, ready.Reason, ready.Message)
		case ready.Status != metav1.ConditionTrue && waiting == nil:
			waiting = transient(ReasonNotReady, "%s to be ready", o.title)
		}
	}
	return waiting
}

// findHelmRelease names the HelmRelease that has the addon's release, as namespace/name, or returns "".
func findHelmRelease(ctx context.Context, api dynamic.Interface, addon Addon) (string, error) {
	resource := schema.GroupVersionResource{Group: "helm.toolkit.fluxcd.io", Version: "v2", Resource: "helmreleases"}
	list, err := api.Resource(resource).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return "", nil
	} else if err != nil {
		return "", fmt.Errorf("list Flux's HelmReleases: %w", err)
	}
	for _, item := range list.Items {
		field := func(name string) string {
			value, _, _ := unstructured.NestedString(item.Object, "spec", name)
			return value
		}
		name := cmp.Or(field("releaseName"), strings.TrimPrefix(field("targetNamespace")+"-"+item.GetName(), "-"))
		if name == addon.Name && cmp.Or(field("storageNamespace"), item.GetNamespace()) == addon.Namespace {
			return item.GetNamespace() + "/" + item.GetName(), nil
		}
	}
	return "", nil
}

// leftToFlux returns nil if Flux runs the release just as the cluster file describes it.
func leftToFlux(addon Addon, owner string, last *release.Release) error {
	if last.Chart != nil && last.Info.Status == release.StatusDeployed {
		// Flux adds the artifact's digest to the version of a chart from a registry.
		version, _, _ := strings.Cut(last.Chart.Metadata.Version, "+")
		theirs, _ := json.Marshal(last.Config) // it was read from JSON
		theirs, theirsErr := mergeValues(theirs)
		ours, oursErr := mergeValues(addon.Values)
		if theirsErr == nil && oursErr == nil && bytes.Equal(theirs, ours) && sameVersion(version, addon.Chart.Version) {
			return nil
		}
	}
	return permanent(ReasonFluxOwns, "HelmRelease %s has release %s", owner, addon.Key())
}
