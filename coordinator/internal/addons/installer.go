package addons

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"helm.sh/helm/v3/pkg/action"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/furrow-dev/furrow/coordinator/internal/kube"
)

const (
	installTimeout   = 10 * time.Minute
	podSecurityLabel = "pod-security.kubernetes.io/"
)

// Installer installs addons on one cluster. It is safe for concurrent use, and reads none of the
// user's Helm configuration.
type Installer struct {
	client *kube.Client
	charts *chartStore
	// helm connects Helm to a namespace for as long as ctx lasts.
	helm func(ctx context.Context, namespace string) (*action.Configuration, error)
	// fluxOwner names the HelmRelease that has an addon's release, if any.
	fluxOwner func(context.Context, Addon) (string, error)
	// busy keeps one call from taking another's pending release for a leftover.
	busy keyedLock
}

// NewInstaller returns an installer that keeps charts in cacheDir, or only in memory if that is empty
// or cannot be written. client may be nil if only Fetch and Images are called.
func NewInstaller(client *kube.Client, cacheDir string) *Installer {
	return &Installer{
		client: client,
		charts: &chartStore{dir: cacheDir},
		helm: func(ctx context.Context, namespace string) (*action.Configuration, error) {
			return connectHelm(ctx, client.Config, namespace)
		},
		fluxOwner: func(ctx context.Context, addon Addon) (string, error) {
			return findHelmRelease(ctx, client.Dynamic, addon)
		},
	}
}

// UseTransport has all later downloads go through transport.
func (i *Installer) UseTransport(transport http.RoundTripper) { i.charts.custom.Store(&transport) }

// Install makes the cluster have the addon, and does not wait for its pods. A release that is already
// as planned, or that Flux has, is not written to. The addon must be loaded.
// The caller must be the only Furrow acting on the cluster, as a pending
// revision of Furrow's is taken to be abandoned.
func (i *Installer) Install(ctx context.Context, addon Addon, facts Facts) error {
	ctx, cancel := context.WithTimeout(ctx, installTimeout)
	defer cancel()
	unlock, err := i.busy.lock(ctx, addon.Key())
	if err != nil {
		return fmt.Errorf("install %s: %w", addon.Name, err)
	}
	defer unlock()
	if err := i.ensureNamespaces(ctx, addon); err != nil {
		return classify(fmt.Errorf("install %s: %w", addon.Name, err))
	}
	if err := addon.randomSecret.ensure(ctx, i.client, addon.Namespace); err != nil {
		return classify(fmt.Errorf("install %s: %w", addon.Name, err))
	}
	if addon.IsChart() {
		return i.release(ctx, addon)
	}
	addon.shape.Facts = facts
	return i.applyManifest(ctx, addon)
}

// ensureNamespaces makes those that are missing, and labels the addon's own if it has a level. It does
// not apply them, which would drop the labels of another addon that shares one.
func (i *Installer) ensureNamespaces(ctx context.Context, addon Addon) error {
	if addon.podSecurity == "" && !addon.User && addon.otherNamespaces == nil {
		return nil
	}
	namespaces := i.client.Typed.CoreV1().Namespaces()
	for _, name := range append([]string{addon.Namespace}, addon.otherNamespaces...) {
		_, err := namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{FieldManager: kube.FieldManager})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("create namespace %s: %w", name, err)
		}
	}
	if addon.podSecurity == "" {
		return nil
	}
	patch := fmt.Appendf(nil, `{"metadata":{"labels":{"%[1]senforce":%[2]q,"%[1]swarn":%[2]q,"%[1]saudit":%[2]q}}}`, podSecurityLabel, addon.podSecurity)
	if _, err := namespaces.Patch(ctx, addon.Namespace, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: kube.FieldManager}); err != nil {
		return fmt.Errorf("label namespace %s: %w", addon.Namespace, err)
	}
	return nil
}

// submit renders one of the catalogue's manifests and sends it to the cluster.
func submit(ctx context.Context, addon Addon, file string, send func(context.Context, []byte) error) error {
	manifest, err := addon.shape.render(file)
	if err != nil {
		return permanent(ReasonInvalidValues, "%w", err)
	}
	return classify(send(ctx, manifest))
}

// keyedLock is a mutex for each key, whose wait a context can end.
type keyedLock struct{ slots sync.Map }

func (l *keyedLock) lock(ctx context.Context, key string) (unlock func(), err error) {
	stored, _ := l.slots.LoadOrStore(key, make(chan struct{}, 1))
	slot := stored.(chan struct{})
	select {
	case slot <- struct{}{}:
		return func() { <-slot }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
