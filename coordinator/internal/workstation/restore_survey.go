package workstation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/furrow-dev/furrow/coordinator/internal/backup"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/talos"
	"github.com/furrow-dev/furrow/coordinator/internal/world"
	"github.com/furrow-dev/furrow/harvester"
)

const (
	surveyTimeout = 30 * time.Second
	// lifeTimeout is how long a control plane has to show that it works.
	lifeTimeout = 8 * time.Second
)

// site is a Harvester that answers, and what it showed.
type site struct {
	harvester.State
	client     *harvester.Client
	kubeconfig []byte
	local      snapshot.Local
}

// reach finds credentials that work. It prefers those that show the cluster's Lease, since an older
// file may by now name another Harvester, where finding no VM would prove nothing.
func (r *restoreRun) reach(ctx context.Context) (site, error) {
	candidates, err := r.kubeconfigs()
	if err != nil {
		return site{}, InputError{err}
	}
	var (
		fallback site
		failure  = errors.New("no credentials are known")
	)
	for _, kubeconfig := range candidates {
		found, err := r.survey(ctx, kubeconfig)
		switch {
		case err != nil:
			failure = err
		case found.Lease.ClusterUID == r.taken.Record.UID:
			return found, nil
		case found.Lease.Exists:
			failure = &harvester.HeldError{Lease: found.Lease, Foreign: true}
		case fallback.client == nil:
			fallback = found
		}
	}
	if fallback.client != nil {
		return fallback, nil
	}
	return site{}, UnsafeError{fmt.Sprintf("reach Harvester: %s. Nothing was changed; if the credentials have expired, pass new ones with --harvester-kubeconfig", failure)}
}

// kubeconfigs lists the one that was given or else all that are known, likeliest first.
func (r *restoreRun) kubeconfigs() ([]harvester.Kubeconfig, error) {
	if r.HarvesterKubeconfig != "" {
		given, err := harvester.LoadKubeconfig(r.HarvesterKubeconfig)
		if err != nil {
			return nil, fmt.Errorf("--harvester-kubeconfig: %w", err)
		}
		return []harvester.Kubeconfig{given}, nil
	}
	var known []harvester.Kubeconfig
	// The cluster's own come first, as they are known to work from inside it.
	for _, data := range [][]byte{r.taken.Secrets.HarvesterKubeconfig, r.local.Secrets.HarvesterKubeconfig} {
		if selfContained(data) {
			known = append(known, harvester.Kubeconfig{Data: data})
		}
	}
	paths := []string{r.local.Record.Spec.ProviderConfig.Harvester.KubeconfigPath}
	if r.File != nil {
		paths = append(paths, r.File.Spec.ProviderConfig.Harvester.KubeconfigPath)
	}
	for _, path := range paths {
		if file, err := harvester.LoadKubeconfig(path); err == nil {
			known = append(known, file)
		}
	}
	return slices.CompactFunc(known, func(a, b harvester.Kubeconfig) bool { return slices.Equal(a.Data, b.Data) }), nil
}

// selfContained keeps a snapshot from making this machine run a program or send a file.
func selfContained(kubeconfig []byte) bool {
	config, err := clientcmd.Load(kubeconfig)
	if err != nil || len(config.Clusters) == 0 {
		return false
	}
	for _, user := range config.AuthInfos {
		if user.Exec != nil || user.AuthProvider != nil || user.TokenFile != "" || user.ClientKey != "" {
			return false
		}
	}
	return true
}

func (r *restoreRun) survey(ctx context.Context, kubeconfig harvester.Kubeconfig) (found site, err error) {
	found.kubeconfig = kubeconfig.Data
	found.local = snapshot.Local{ExecPlugin: kubeconfig.ExecPlugin, InsecureHarvester: kubeconfig.Insecure}
	if found.client, err = harvester.Connect(kubeconfig.Data, r.taken.Record.Target()); err != nil {
		return found, err
	}
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	if _, err := found.client.Lease(ctx); err != nil {
		return found, err
	}
	found.client.Observe(ctx, func(state harvester.State) {
		if !found.Synced {
			found.State = state
		}
		if found.Synced {
			cancel()
		}
	})
	switch {
	case found.Synced:
		return found, nil
	case found.Failure != nil:
		return found, errors.New(found.Failure.Message)
	}
	return found, context.Cause(ctx)
}

// signOfLife names an API server or an etcd member of this cluster that answers, or is empty. A member
// without a quorum does not answer.
func (r *restoreRun) signOfLife(ctx context.Context, seen harvester.State) (string, error) {
	taken := r.taken.Record
	cluster, err := talos.Open(r.taken.Secrets.Talos, taken.Spec)
	if err != nil {
		return "", err
	}
	api, err := world.KubeClient(cluster, taken.ControlPlaneAddresses)
	if err != nil {
		return "", err
	}
	asking, stop := context.WithTimeout(ctx, lifeTimeout)
	defer stop()
	var (
		askers sync.WaitGroup
		first  sync.Once
		sign   string
	)
	found := func(format string, address netip.Addr) {
		first.Do(func() { sign = fmt.Sprintf(format, address) })
		stop()
	}
	for _, target := range r.possibleControlPlanes(seen) {
		askers.Go(func() {
			if api.ProbeAddress(asking, target.Address) == nil {
				found("its Kubernetes API answers at %s", target.Address)
			}
		})
		askers.Go(func() {
			if target.UUID != "" && cluster.EtcdServes(asking, target) {
				found("its etcd answers at %s", target.Address)
			}
		})
	}
	askers.Wait()
	return sign, ctx.Err()
}

// possibleControlPlanes lists every address that Harvester or a record gives a control plane, and the VIP.
func (r *restoreRun) possibleControlPlanes(seen harvester.State) []talos.Target {
	targets := []talos.Target{{Address: r.taken.Record.Spec.Network.VIP}}
	for _, name := range backup.ControlPlanes(r.taken.Record, seen) {
		vm := seen.VMs[name]
		for _, address := range append(slices.Clone(vm.Addresses), r.taken.Record.Nodes[name].Address, r.local.Record.Nodes[name].Address) {
			targets = append(targets, talos.Target{Address: address, UUID: vm.UUID, ControlPlane: true})
		}
	}
	for _, address := range r.taken.Record.ControlPlaneAddresses() {
		targets = append(targets, talos.Target{Address: address})
	}
	slices.SortFunc(targets, func(a, b talos.Target) int { return cmp.Or(a.Address.Compare(b.Address), cmp.Compare(a.UUID, b.UUID)) })
	pods := r.taken.Record.Spec.Network.PodCIDR
	return slices.DeleteFunc(slices.Compact(targets), func(t talos.Target) bool { return !t.Address.Is4() || pods.Contains(t.Address) })
}
