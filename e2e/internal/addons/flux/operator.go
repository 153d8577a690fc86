package flux

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
	"github.com/furrow-dev/furrow/e2e/internal/addons/pod"
)

const (
	// builtIn is the newest Flux that the operator's release embeds.
	builtIn       = "v2.8.7"
	healthTimeout = 5 * time.Minute

	// These messages of the Ready condition tell that the present generation has been applied.
	checking = "Reconciliation in progress"
	timedOut = "reconciliation failed: timeout waiting for"
)

//go:embed instance.yaml
var instanceTemplate string

type instanceSpec struct {
	Distribution struct{ Version, Registry string }
	Components   []string
	Kustomize    struct{ Patches []types.Patch }
	Sync         *struct{ Name, Kind, URL, Ref, Path, PullSecret string }
}

// operate installs Flux for a FluxInstance. As upstream, it is Ready once all that it applied is, the sync's
// objects too, and says nothing of their failures until its timeout.
func operate(ctx context.Context, c pod.Container) error {
	reconcile(ctx, c, "FluxInstance", func(ctx context.Context, i *object[instanceSpec]) outcome {
		if i.ready() {
			return outcome{}
		}
		if said := i.condition().Message; said != checking && !strings.HasPrefix(said, timedOut) {
			if result := install(ctx, c.API, i); result.status != "" {
				return result
			}
		}
		err := checkHealth(ctx, c.API, i)
		switch last := i.condition(); {
		case err == nil:
			return succeeded("ReconciliationSucceeded", "Reconciliation finished")
		case last.Status != "" && time.Since(last.LastTransitionTime.Time) > healthTimeout:
			return failed("ReconciliationFailed", "%s: [%v]", timedOut, err)
		case last.Status == metav1.ConditionFalse:
			return outcome{}
		}
		return outcome{metav1.ConditionUnknown, "Progressing", checking}
	})
	return nil
}

// install returns the zero outcome once everything is applied.
func install(ctx context.Context, api *kube.Client, i *object[instanceSpec]) outcome {
	objects, err := buildInstance(i)
	if err != nil {
		return failed("BuildFailed", "build failed: %v", err)
	}
	applied, err := apply(ctx, api, "flux-operator", objects, map[string]string{"app.kubernetes.io/managed-by": "flux-operator"})
	if err != nil && i.condition().Status == "" && strings.Contains(err.Error(), "no matches for kind") {
		return outcome{metav1.ConditionUnknown, "Progressing", "Installing revision " + builtIn} // the CRDs are not served yet
	}
	if err == nil {
		err = prune(ctx, api, i.Status.Inventory, applied)
	}
	if err != nil {
		return failed("ReconciliationFailed", "reconciliation failed: %v", err)
	}
	i.Status.Inventory, i.Status.LastAppliedRevision = applied, builtIn
	meta.RemoveStatusCondition(&i.Status.Conditions, "Ready")
	return outcome{}
}

func buildInstance(i *object[instanceSpec]) ([]*resource.Resource, error) {
	wanted, err := semver.NewConstraint(i.Spec.Distribution.Version)
	if err != nil || !wanted.Check(semver.MustParse(builtIn)) {
		return nil, fmt.Errorf("no match found for semver: %s", i.Spec.Distribution.Version)
	}
	images := map[string]string{"source-controller": "v1.8.4", "kustomize-controller": "v1.8.5", "helm-controller": "v1.5.4", "notification-controller": "v1.8.4"}
	for name := range images {
		if i.Spec.Components != nil && !slices.Contains(i.Spec.Components, name) {
			delete(images, name)
		}
	}
	var text bytes.Buffer
	err = template.Must(template.New("").Parse(instanceTemplate)).Execute(&text, struct {
		Namespace string
		Spec      instanceSpec
		Images    map[string]string
	}{i.Namespace, i.Spec, images})
	files := filesys.MakeFsInMemory()
	err = errors.Join(err, files.WriteFile("/flux/instance.yaml", text.Bytes()))
	definitions, _ := filepath.Glob("/flux/*.yaml") // the pattern is constant
	for _, file := range definitions {
		data, readErr := os.ReadFile(file)
		err = errors.Join(err, readErr, files.WriteFile(file, data))
	}
	if err != nil {
		return nil, err
	}
	return build(files, "/flux", i.Spec.Kustomize.Patches)
}

func checkHealth(ctx context.Context, api *kube.Client, i *object[instanceSpec]) error {
	for _, applied := range i.Status.Inventory.Entries {
		var workload struct {
			Status struct{ AvailableReplicas int }
		}
		var synced object[struct{}]
		switch {
		case strings.Contains(applied.ID, "/deployments/") && (api.Get(ctx, applied.ID, &workload) != nil || workload.Status.AvailableReplicas == 0):
			return fmt.Errorf("Deployment/%s/%s status: 'InProgress'", i.Namespace, filepath.Base(applied.ID)) //nolint:staticcheck // upstream's words
		case strings.Contains(applied.ID, ".fluxcd.io/v1/") && (api.Get(ctx, applied.ID, &synced) != nil || !synced.ready()):
			return fmt.Errorf("%s/%s status: 'InProgress'", synced.Kind, synced.Key())
		}
	}
	return nil
}
