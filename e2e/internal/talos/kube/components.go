package kube

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

// programFor returns the program of the version that an image's tag names, or else the lab's usual one.
func programFor(name, image string) string {
	image, _, _ = strings.Cut(image, "@")
	version, _, _ := strings.Cut(image[strings.LastIndex(image, ":")+1:], "-")
	program := filepath.Join(system.ProgramsDir, version, name)
	if _, err := os.Stat(program); err != nil {
		return filepath.Join(system.ProgramsDir, name)
	}
	return program
}

// publishComponents reports the control plane's settings, and marks each pod with the version of its own.
// That mark is how talosctl knows that a pod has been replaced.
func (k *Kubernetes) publishComponents(ctx context.Context, cfg config.Provider, pods []corev1.Pod) error {
	cluster, parts := cfg.Cluster(), cfg.Machine().Controlplane()
	server, manager, scheduler := k8s.NewAPIServerConfig(), k8s.NewControllerManagerConfig(), k8s.NewSchedulerConfig()
	*server.TypedSpec() = k8s.APIServerConfigSpec{
		Image: cluster.APIServer().Image(), ExtraArgs: cluster.APIServer().ExtraArgs(), EnvironmentVariables: cluster.APIServer().Env(),
		ControlPlaneEndpoint: cluster.Endpoint().String(), LocalPort: cluster.LocalAPIServerPort(), ServiceCIDRs: cluster.Network().ServiceCIDRs(),
	}
	*manager.TypedSpec() = k8s.ControllerManagerConfigSpec{
		Enabled: !parts.ControllerManager().Disabled(), Image: cluster.ControllerManager().Image(),
		ExtraArgs: cluster.ControllerManager().ExtraArgs(), EnvironmentVariables: cluster.ControllerManager().Env(),
		PodCIDRs: cluster.Network().PodCIDRs(), ServiceCIDRs: cluster.Network().ServiceCIDRs(),
	}
	*scheduler.TypedSpec() = k8s.SchedulerConfigSpec{
		Enabled: !parts.Scheduler().Disabled(), Image: cluster.Scheduler().Image(),
		ExtraArgs: cluster.Scheduler().ExtraArgs(), EnvironmentVariables: cluster.Scheduler().Env(),
	}
	k.sys.Resources.Put(server, manager, scheduler)

	settings := map[string]resource.Resource{k8s.APIServerID: server, k8s.ControllerManagerID: manager, k8s.SchedulerID: scheduler}
	for i, pod := range pods {
		stored, err := k.sys.Resources.State.Get(ctx, settings[pod.Name].Metadata())
		if err != nil {
			return fmt.Errorf("read settings of %s: %w", pod.Name, err)
		}
		pods[i].Annotations = map[string]string{constants.AnnotationStaticPodConfigVersion: stored.Metadata().Version().String()}
	}
	return nil
}

// dropOldLeases spares the fast profile the wait for the leases that this node held in its last boot, which
// the lab has made longer than they really are.
func (k *Kubernetes) dropOldLeases(ctx context.Context) error {
	if !k.sys.Timing.Fast {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	cfg := k.sys.Config.Get()
	client, err := nodeClient(cfg, localServer(cfg))
	if err != nil {
		return err
	}
	leases := client.CoordinationV1().Leases(metav1.NamespaceSystem)
	for _, name := range []string{k8s.ControllerManagerID, k8s.SchedulerID} {
		lease, err := leases.Get(ctx, name, metav1.GetOptions{})
		if err == nil && lease.Spec.HolderIdentity != nil && strings.HasPrefix(*lease.Spec.HolderIdentity, k.sys.NodeName()+"_") {
			err = leases.Delete(ctx, name, *metav1.NewRVDeletionPrecondition(lease.ResourceVersion))
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("drop lease %s: %w", name, err)
		}
	}
	return nil
}
