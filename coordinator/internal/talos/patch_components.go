package talos

import (
	"fmt"
	"maps"
	"slices"

	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"
	"k8s.io/apimachinery/pkg/runtime"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"
)

// component is a program that Talos runs, with the flags that Talos keeps for itself.
type component struct {
	section  string
	reserved []string
}

func components() []component {
	return []component{
		{"machine.kubelet", []string{"bootstrap-kubeconfig", "cert-dir", "config", "container-runtime", "container-runtime-endpoint", "kubeconfig"}},
		{"cluster.apiServer", []string{
			"authorization-config", "client-ca-file", "encryption-provider-config", "etcd-cafile", "etcd-certfile", "etcd-keyfile", "etcd-servers",
			"kubelet-client-certificate", "kubelet-client-key", "proxy-client-cert-file", "proxy-client-key-file", "requestheader-client-ca-file",
			"service-account-key-file", "service-account-signing-key-file", "tls-cert-file", "tls-private-key-file",
		}},
		{"cluster.controllerManager", []string{
			"authentication-kubeconfig", "authorization-kubeconfig", "cluster-signing-cert-file", "cluster-signing-key-file",
			"root-ca-file", "service-account-private-key-file",
		}},
		{"cluster.scheduler", []string{"authentication-kubeconfig", "authorization-kubeconfig", "config", "kubeconfig"}},
		{"cluster.proxy", []string{"kubeconfig"}},
		{"cluster.etcd", []string{
			"auto-tls", "cert-file", "client-cert-auth", "data-dir", "key-file", "listen-client-urls", "listen-peer-urls", "name", "peer-auto-tls",
			"peer-cert-file", "peer-client-cert-auth", "peer-key-file", "peer-trusted-ca-file", "trusted-ca-file",
			"experimental-compact-hash-check-enabled", "experimental-initial-corrupt-check", "experimental-watch-progress-notify-interval",
		}},
	}
}

// checkComponents refuses settings that Talos reads only as it starts a program, when it has accepted the config.
func checkComponents(base *v1alpha1.Config) error {
	settings := tree(base)
	for _, c := range components() {
		for _, flag := range c.reserved {
			if key := c.section + ".extraArgs." + flag; at(settings, key) != nil {
				return fmt.Errorf("sets %s, which Talos keeps for itself, so the program would never start; remove it from the patch", key)
			}
		}
	}
	return checkKubeletSettings(base.MachineConfig.MachineKubelet.KubeletExtraConfig.Object)
}

// checkKubeletSettings reads them as strictly as Talos does, but one at a time, since the decoder does not say which
// value has the wrong type.
func checkKubeletSettings(settings map[string]any) error {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		one := map[string]any{name: settings[name]}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(one, new(kubeletconfig.KubeletConfiguration), true); err != nil {
			return fmt.Errorf("sets machine.kubelet.extraConfig.%s, with which kubelet would never start (%w); "+
				"check its spelling, its type and its quotes against Kubernetes's KubeletConfiguration", name, err)
		}
	}
	return nil
}
