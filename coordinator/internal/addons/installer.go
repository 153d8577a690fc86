package addons

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"helm.sh/helm/v3/pkg/action"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	// busy keeps one call from taking another's pending release for a leftover.
	busy keyedLock
}

// NewInstaller returns an installer that keeps charts in cacheDir, or only in memory if that is empty
// or cannot be written. client may be nil if only Fetch is called.
func NewInstaller(client *kube.Client, cacheDir string) *Installer {
	return &Installer{
		client: client,
		charts: &chartStore{dir: cacheDir, transport: http.DefaultTransport},
		helm: func(ctx context.Context, namespace string) (*action.Configuration, error) {
			return connectHelm(ctx, client.Config, namespace)
		},
	}
}

// Install makes the cluster have the addon, and does not wait for its pods. A release that is already
// as planned is not written to. The caller must be the only Furrow acting on the cluster, as a pending
// revision of Furrow's is taken to be abandoned.
func (i *Installer) Install(ctx context.Context, addon Addon, facts Facts) error {
	ctx, cancel := context.WithTimeout(ctx, installTimeout)
	defer cancel()
	unlock, err := i.busy.lock(ctx, addon.Key())
	if err != nil {
		return fmt.Errorf("install %s: %w", addon.Name, err)
	}
	defer unlock()
	if err := i.ensureNamespace(ctx, addon); err != nil {
		return classify(fmt.Errorf("install %s: %w", addon.Name, err))
	}
	if addon.manifest == "" {
		return i.release(ctx, addon)
	}
	addon.shape.Facts = facts
	return submit(ctx, addon, addon.manifest, i.client.ApplyYAML)
}

func (i *Installer) ensureNamespace(ctx context.Context, addon Addon) error {
	if addon.podSecurity == "" {
		return nil
	}
	labels := map[string]string{}
	for _, mode := range []string{"enforce", "warn", "audit"} {
		labels[podSecurityLabel+mode] = addon.podSecurity
	}
	return i.client.Apply(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: addon.Namespace, Labels: labels}})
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
