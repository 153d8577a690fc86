// Package platform stands in for the containers of Steward, Cluster API and Butler. They start, fail and admit as
// upstream's do, and reconcile nothing.
package platform

import (
	"context"
	"crypto/tls"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/addons/admission"
	"github.com/furrow-dev/furrow/e2e/internal/addons/control"
	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
	"github.com/furrow-dev/furrow/e2e/internal/addons/pod"
)

const (
	certDir = "/tmp/k8s-webhook-server/serving-certs/"
	// cacheSyncTimeout is controller-runtime's.
	cacheSyncTimeout = 2 * time.Minute
)

// Manager is a controller-runtime program.
type Manager struct {
	Program, Addon string
	health         string
	// kinds are the CRDs that it watches.
	kinds []string
}

// Managers returns every manager of the platform.
func Managers() []Manager {
	const clusters = "clusters.cluster.x-k8s.io"
	return []Manager{
		{"steward", "steward", ":8081", []string{"tenantcontrolplanes.steward.butlerlabs.dev"}},
		{"capi", "cluster-api", ":9440", []string{clusters}},
		{"capi-kubeadm", "cluster-api", ":9440", []string{clusters}},
		{"capk", "cluster-api", ":9440", []string{clusters, "kubevirtclusters.infrastructure.cluster.x-k8s.io"}},
		{"capi-steward", "cluster-api", ":8081", []string{"tenantcontrolplanes.steward.butlerlabs.dev"}},
		{"butler-controller", "butler-controller", ":8081", []string{"tenantclusters.butler.butlerlabs.dev"}},
	}
}

// Run serves webhooks if a certificate is mounted. As upstream, it is Ready while it waits for its kinds, and then gives up.
func (m Manager) Run(ctx context.Context, c pod.Container) error {
	store, err := parseFlags(c.Args)
	if err != nil {
		return err
	}
	if store != "" {
		if err := c.API.Get(ctx, kube.Path("steward.butlerlabs.dev/v1alpha1", "", "datastores", store), nil); err != nil {
			return fmt.Errorf("find the default DataStore %s: %w", store, err)
		}
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		if err := m.awaitKinds(ctx, c.API); err != nil {
			stop(err)
		}
	}()
	if err := m.serve(ctx, c); err != nil {
		return err
	}
	if <-ctx.Done(); !errors.Is(context.Cause(ctx), context.Canceled) {
		return context.Cause(ctx)
	}
	return nil
}

func (m Manager) serve(ctx context.Context, c pod.Container) error {
	healthy := func() error { return pod.Healthy(ctx, m.health) }
	mounted, err := tls.LoadX509KeyPair(certDir+"tls.crt", certDir+"tls.key")
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return healthy()
	case err != nil:
		return fmt.Errorf("start webhook server: %w", err)
	}
	return admission.Webhook{
		Addon: m.Addon, Address: ":9443", DNSName: mounted.Leaf.DNSNames[0], Mounted: &mounted, Lab: c.Lab,
		Validate: func(context.Context, admission.Request) error { return nil },
	}.Run(ctx, healthy)
}

// parseFlags returns the default DataStore. It fails, as upstream does, on a variable that was never filled in.
func parseFlags(args []string) (string, error) {
	flags := flag.NewFlagSet("manager", flag.ContinueOnError)
	store := flags.String("datastore", "", "")
	flags.Bool("leader-elect", false, "")
	flags.Bool("insecure-diagnostics", false, "")
	flags.String("diagnostics-address", "", "")
	flags.Duration("bootstrap-token-ttl", 0, "")
	flags.Func("feature-gates", "", func(gates string) error {
		for gate := range strings.SplitSeq(gates, ",") {
			name, value, _ := strings.Cut(gate, "=")
			if _, err := strconv.ParseBool(value); err != nil {
				return fmt.Errorf("invalid value of %s: %w", name, err)
			}
		}
		return nil
	})
	err := flags.Parse(args)
	return *store, err
}

func (m Manager) awaitKinds(ctx context.Context, api *kube.Client) error {
	deadline := time.Now().Add(cacheSyncTimeout)
	for _, kind := range m.kinds {
		for {
			err := api.Get(ctx, kube.Path("apiextensions.k8s.io/v1", "", "customresourcedefinitions", kind), nil)
			if err == nil {
				break
			}
			slog.Error("if kind is a CRD, it should be installed before calling Start", "err", err)
			if time.Now().After(deadline) || !control.Sleep(ctx, 10*time.Second) {
				return fmt.Errorf("problem running manager: timed out waiting for cache to be synced for %s", kind)
			}
		}
	}
	return nil
}
