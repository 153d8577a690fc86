package flux

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage/driver"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
	"github.com/furrow-dev/furrow/e2e/internal/addons/pod"
)

const finalizer = "finalizers.fluxcd.io"

type releaseSpec struct {
	Chart struct {
		Spec struct {
			Chart, Version string
			SourceRef      reference
		}
	}
	ChartRef                                       reference
	ReleaseName, TargetNamespace, StorageNamespace string
	DependsOn                                      []reference
	Suspend                                        bool
	Timeout                                        metav1.Duration
	Install, Upgrade                               struct{ CreateNamespace, DisableWait, DisableTakeOwnership, PreserveValues bool }
	Values                                         chartutil.Values
	ValuesFrom                                     []struct {
		Kind, Name, ValuesKey string
		Optional              bool
	}
}

type helmRelease = object[releaseSpec]

// snapshot is an entry of status.history, with the fields that upstream's CRD requires.
type snapshot struct {
	Name          string      `json:"name"`
	Namespace     string      `json:"namespace"`
	Version       int         `json:"version"`
	Status        string      `json:"status"`
	ChartName     string      `json:"chartName"`
	ChartVersion  string      `json:"chartVersion"`
	ConfigDigest  string      `json:"configDigest"`
	Digest        string      `json:"digest"`
	FirstDeployed metav1.Time `json:"firstDeployed"`
	LastDeployed  metav1.Time `json:"lastDeployed"`
}

// target is what a HelmRelease matches a stored release by, and where its objects go.
type target struct{ name, namespace, storage string }

func targetOf(r *helmRelease) target {
	return target{
		name:      cmp.Or(r.Spec.ReleaseName, strings.TrimPrefix(r.Spec.TargetNamespace+"-"+r.Name, "-")),
		namespace: cmp.Or(r.Spec.TargetNamespace, r.Namespace),
		storage:   cmp.Or(r.Spec.StorageNamespace, r.Namespace),
	}
}

func (t target) connect() (*action.Configuration, error) {
	flags, config := genericclioptions.NewConfigFlags(true), new(action.Configuration)
	flags.Namespace = &t.namespace
	return config, config.Init(flags, t.storage, "secret", func(string, ...any) {})
}

// manageReleases acts once on each generation of a HelmRelease, as upstream does with no remediation set.
func manageReleases(ctx context.Context, c pod.Container) error {
	reconcile(ctx, c, "HelmRelease", func(ctx context.Context, r *helmRelease) outcome {
		setFinalizers := func(names ...string) error {
			return c.API.Merge(ctx, pathOf(r.Kind, r.Namespace, r.Name), kube.Fields{"metadata": kube.Fields{"finalizers": names}})
		}
		var err error
		switch {
		case !r.Deleted.IsZero() && r.Spec.Suspend:
			err = setFinalizers()
		case !r.Deleted.IsZero():
			if err = uninstall(c, r); err == nil {
				err = setFinalizers()
			}
		case r.Spec.Suspend || r.ready() || slices.Contains([]string{"InstallFailed", "UpgradeFailed"}, r.condition().Reason):
		default:
			if err = setFinalizers(finalizer); err == nil {
				return reconcileRelease(ctx, c, r)
			}
		}
		if err != nil {
			return failed("ReconciliationFailed", "%v", err)
		}
		return outcome{}
	})
	return nil
}

// uninstall removes the release that the HelmRelease last made, if there is one.
func uninstall(c pod.Container, r *helmRelease) error {
	if len(r.Status.History) == 0 {
		return nil
	}
	last := r.Status.History[0]
	config, err := target{last.Name, last.Namespace, r.Status.StorageNamespace}.connect()
	if err != nil {
		return err
	}
	c.Lab.Condition("flux-uninstalled", last.Namespace+"/"+last.Name, r.Key())
	removal := action.NewUninstall(config)
	removal.IgnoreNotFound, removal.Timeout = true, healthTimeout
	_, err = removal.Run(last.Name)
	return err
}

func reconcileRelease(ctx context.Context, c pod.Container, r *helmRelease) outcome {
	if result, waits := unready(ctx, c.API, r.Kind, r.Namespace, r.Spec.DependsOn); waits {
		return result
	}
	loaded, err := loadChart(ctx, c.API, r)
	if err != nil {
		return failed("SourceNotReady", "%v", err)
	}
	values, err := composeValues(ctx, c.API, r)
	if err != nil {
		return failed("ValuesError", "%v", err)
	}
	t := targetOf(r)
	if history := r.Status.History; len(history) > 0 && t != (target{history[0].Name, history[0].Namespace, r.Status.StorageNamespace}) {
		if err := uninstall(c, r); err != nil {
			return failed("UninstallFailed", "%v", err)
		}
	}
	verb, made, err := t.release(ctx, r, loaded, values)
	subject := fmt.Sprintf("%s/%s", t.namespace, t.name)
	if made != nil {
		r.Status.History, r.Status.StorageNamespace = []snapshot{snapshotOf(made)}, t.storage
	}
	if err != nil {
		return failed(verb+"Failed", "Helm %s failed for release %s with chart %s@%s: %v", strings.ToLower(verb), subject, loaded.Name(), loaded.Metadata.Version, err)
	}
	c.Lab.Condition("flux-released", subject, fmt.Sprintf("%s to revision %d", strings.ToLower(verb), made.Version))
	return succeeded(verb+"Succeeded", "Helm %s succeeded for release %s.v%d with chart %s@%s", strings.ToLower(verb), subject, made.Version, loaded.Name(), loaded.Metadata.Version)
}

// release installs, or upgrades whatever is stored under the name: one that it did not make too, and one left pending.
func (t target) release(ctx context.Context, r *helmRelease, loaded *chart.Chart, values chartutil.Values) (string, *release.Release, error) {
	config, err := t.connect()
	if err != nil {
		return "Reconciliation", nil, err
	}
	timeout := cmp.Or(r.Spec.Timeout.Duration, 5*time.Minute)
	last, err := config.Releases.Last(t.name)
	if errors.Is(err, driver.ErrReleaseNotFound) {
		install := action.NewInstall(config)
		install.ReleaseName, install.Namespace, install.Timeout, install.PostRenderer = t.name, t.namespace, timeout, originLabels(r.Meta)
		install.CreateNamespace, install.Wait, install.TakeOwnership = r.Spec.Install.CreateNamespace, !r.Spec.Install.DisableWait, !r.Spec.Install.DisableTakeOwnership
		made, err := install.RunWithContext(ctx, loaded, values)
		return "Install", made, err
	}
	if err == nil && last.Info.Status.IsPending() {
		last.SetStatus(release.StatusFailed, "Release unlocked from stale state")
		err = config.Releases.Update(last)
	}
	if err != nil {
		return "Reconciliation", nil, err
	}
	if own := r.Status.History; len(own) > 0 && own[0].Version == last.Version && last.Info.Status == release.StatusDeployed &&
		own[0].ChartVersion == loaded.Metadata.Version && own[0].ConfigDigest == digestOf(values) {
		return "Upgrade", last, nil
	}
	upgrade := action.NewUpgrade(config)
	upgrade.Namespace, upgrade.Timeout, upgrade.PostRenderer, upgrade.MaxHistory = t.namespace, timeout, originLabels(r.Meta), 5
	upgrade.ResetValues, upgrade.ReuseValues = !r.Spec.Upgrade.PreserveValues, r.Spec.Upgrade.PreserveValues
	upgrade.Wait, upgrade.TakeOwnership = !r.Spec.Upgrade.DisableWait, !r.Spec.Upgrade.DisableTakeOwnership
	made, err := upgrade.RunWithContext(ctx, t.name, loaded, values)
	return "Upgrade", made, err
}

// digestOf relies on fmt, which prints maps in order.
func digestOf(values chartutil.Values) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256(fmt.Append(nil, values)))
}

func snapshotOf(made *release.Release) snapshot {
	return snapshot{
		Name: made.Name, Namespace: made.Namespace, Version: made.Version, Status: made.Info.Status.String(),
		ChartName: made.Chart.Name(), ChartVersion: made.Chart.Metadata.Version,
		ConfigDigest: digestOf(made.Config), Digest: fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(made.Manifest))),
		FirstDeployed: metav1.NewTime(made.Info.FirstDeployed.Time), LastDeployed: metav1.NewTime(made.Info.LastDeployed.Time),
	}
}
