package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	corev1 "k8s.io/api/core/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

const (
	kubeletConfigFile  = "/etc/kubernetes/kubelet.yaml"
	kubeletCertificate = constants.KubeletPKIDir + "/kubelet-client-current.pem"
)

// Kubernetes is everything on a node that is kubelet's or goes through it.
type Kubernetes struct {
	sys     *system.System
	runtime *Runtime
	// controlPlane is the static pods that Talos adds to the config's own.
	controlPlane *system.Value[[]corev1.Pod]
	// restarted is when a client last asked for kubelet to be restarted.
	restarted *system.Value[time.Time]
}

// New returns a node's Kubernetes, not yet running.
func New(sys *system.System, runtime *Runtime) *Kubernetes {
	return &Kubernetes{sys: sys, runtime: runtime, controlPlane: system.NewValue[[]corev1.Pod](sys), restarted: system.NewValue[time.Time](sys)}
}

// RestartKubelet returns at once.
func (k *Kubernetes) RestartKubelet() { k.restarted.Set(time.Now()) }

// Loops returns what runs it, once the node has its config and /var.
func (k *Kubernetes) Loops() []func(context.Context) {
	loops := []func(context.Context){k.serveStaticPods, k.runKubelet, k.runPrism, k.watchAPIServers, k.maintainNode}
	if k.sys.IsControlPlane() {
		loops = append(loops, k.renderControlPlane, k.applyManifests, k.watchStaticPods, k.publishManifests)
	}
	return loops
}

// kubeletSpec is all that restarts kubelet when it changes.
type kubeletSpec struct {
	Image, Name          string
	Address              netip.Addr
	Flags                []string
	Settings             map[string]any
	Server, Token, Roots string
	Restarted            time.Time
}

func (k *Kubernetes) nodeName() string {
	if k.sys.Config.Get().Machine().Kubelet().RegisterWithFQDN() {
		return k.sys.Hostname.Get()
	}
	return k.sys.NodeName()
}

func (k *Kubernetes) nodeAddress() (netip.Addr, bool) {
	addresses := k.sys.SelectAddresses(k.sys.Config.Get().Machine().Kubelet().NodeIP().ValidSubnets())
	if len(addresses) == 0 {
		return netip.Addr{}, false
	}
	return addresses[0], true
}

// kubeletSpec reports false while the node has no name or no address for kubelet. The service is not
// even listed until then.
func (k *Kubernetes) kubeletSpec() (kubeletSpec, bool) {
	cfg, name := k.sys.Config.Get(), k.nodeName()
	address, ok := k.nodeAddress()
	return kubeletSpec{
		Image: cfg.Machine().Kubelet().Image(), Name: name, Address: address, Settings: k.kubeletSettings(cfg),
		Server: kubeletServer(cfg), Token: bootstrapToken(cfg), Roots: string(roots(cfg)), Restarted: k.restarted.Get(),
		Flags: system.Flags(map[string]string{
			"config": kubeletConfigFile, "cert-dir": constants.KubeletPKIDir, "hostname-override": name, "node-ip": address.String(),
			"bootstrap-kubeconfig": constants.KubeletBootstrapKubeconfig, "kubeconfig": constants.KubeletKubeconfig,
			"housekeeping-interval": "60s",
		}, cfg.Machine().Kubelet().ExtraArgs()),
	}, ok && name != ""
}

func (k *Kubernetes) kubeletSettings(cfg config.Provider) map[string]any {
	kubelet := cfg.Machine().Kubelet()
	servers, _ := cfg.Cluster().Network().DNSServiceIPs() // the validator has parsed the subnets
	settings := map[string]any{
		"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
		"authentication": map[string]any{"x509": map[string]string{"clientCAFile": constants.KubernetesCACert}},
		"clusterDomain":  cfg.Cluster().Network().DNSDomain(), "clusterDNS": servers,
		"staticPodURL": "http://" + staticPodAddress, "httpCheckFrequency": k.sys.Timing.StaticPodPoll.String(),
		"rotateCertificates": true, "serializeImagePulls": false, "seccompDefault": kubelet.DefaultRuntimeSeccompProfileEnabled(),
		"containerRuntimeEndpoint": "unix://" + constants.CRIContainerdAddress, "logging": map[string]string{"format": "json"},
	}
	if len(kubelet.ClusterDNS()) > 0 {
		settings["clusterDNS"] = kubelet.ClusterDNS()
	}
	if !kubelet.DisableManifestsDirectory() {
		settings["staticPodPath"] = constants.ManifestsDirectory
	}
	if k.sys.Timing.Fast {
		maps.Copy(settings, map[string]any{
			"nodeStatusUpdateFrequency": "3s", "nodeStatusReportFrequency": "5m",
			"crashLoopBackOff": map[string]string{"maxContainerRestartPeriod": "10s"},
		})
	}
	maps.Copy(settings, kubelet.ExtraConfig())
	if k.sys.IsControlPlane() && !cfg.Cluster().ScheduleOnControlPlanes() && kubelet.ExtraArgs()["register-with-taints"] == "" {
		settings["registerWithTaints"] = withControlPlaneTaint(settings["registerWithTaints"])
	}

	// What kubelet needs in a user namespace, on a disk and in memory that are not its own to guard.
	gates := map[string]any{"KubeletInUserNamespace": true, "KubeletCrashLoopBackOffMax": true}
	if extra, ok := settings["featureGates"].(map[string]any); ok {
		maps.Copy(gates, extra)
	}
	maps.Copy(settings, map[string]any{
		"featureGates": gates, "cgroupsPerQOS": false, "enforceNodeAllocatable": []string{}, "failSwapOn": false,
		"localStorageCapacityIsolation": false, "makeIPTablesUtilChains": false, "volumePluginDir": "/var/lib/kubelet/volume-plugins",
		"evictionHard": map[string]string{"memory.available": "0%"}, "imageGCHighThresholdPercent": 100,
	})
	return settings
}

// withControlPlaneTaint adds the taint to those of kubelet's extraConfig, unless they have its key.
func withControlPlaneTaint(configured any) []any {
	taints, _ := configured.([]any)
	for _, taint := range taints {
		if fields, _ := taint.(map[string]any); fields["key"] == constants.LabelNodeRoleControlPlane {
			return taints
		}
	}
	return append(slices.Clone(taints), controlPlaneTaint())
}

func (k *Kubernetes) runKubelet(ctx context.Context) {
	system.Follow(ctx, k.sys, k.kubeletSpec, func(ctx context.Context, spec kubeletSpec) {
		name, address := k8s.NewNodename(k8s.NamespaceName, k8s.NodenameID), k8s.NewNodeIP(k8s.NamespaceName, k8s.KubeletID)
		name.TypedSpec().Nodename, address.TypedSpec().Addresses = spec.Name, []netip.Addr{spec.Address}
		published := k8s.NewKubeletSpec(k8s.NamespaceName, k8s.KubeletID)
		*published.TypedSpec() = k8s.KubeletSpecSpec{Image: spec.Image, Args: spec.Flags, ExpectedNodename: spec.Name}
		k.sys.Resources.Put(name, address, published)

		service := k.sys.Service("kubelet")
		if !service.WaitFor(ctx, k.sys.ServiceUp("cri"), k.sys.TimeSync(), k.sys.Network()) {
			return
		}
		if err := errors.Join(k.writeKubeletFiles(spec), k.runtime.Pull(ctx, spec.Image)); err != nil {
			if ctx.Err() == nil {
				service.Set(system.Failed, "Failed to run pre stage: %v", err)
			}
			return
		}
		defer k.forgetPodStatuses()
		renew := make(chan struct{}, 1)
		defer system.Start(ctx, func(ctx context.Context) { k.hastenBootstrap(ctx, spec, renew) })()
		service.Supervise(ctx, system.Process{
			Command: system.Command{Path: programFor("kubelet", spec.Image), Args: append([]string{"kubelet"}, spec.Flags...), Env: k.sys.Environment()},
			Health:  system.Health{Check: checkKubelet, Failing: 250 * time.Millisecond, Passing: 10 * time.Second},
			Renew:   renew,
		})
	})
}

func (k *Kubernetes) writeKubeletFiles(spec kubeletSpec) error {
	settings, err := json.Marshal(spec.Settings)
	if err != nil {
		return fmt.Errorf("encode kubelet's config: %w", err)
	}
	bootstrap, err := kubeconfig(k.sys.Config.Get(), spec.Server, "kubelet", clientcmdapi.AuthInfo{Token: spec.Token})
	if err != nil {
		return fmt.Errorf("encode kubelet's kubeconfig: %w", err)
	}
	return errors.Join(k.forgetOtherName(spec.Name), k.sys.WriteFiles("/", map[string][]byte{
		kubeletConfigFile: settings, constants.KubeletBootstrapKubeconfig: bootstrap, constants.KubernetesCACert: []byte(spec.Roots),
	}))
}

func checkKubelet(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://127.0.0.1:10248/healthz", nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("expected HTTP status OK, got %s", response.Status)
	}
	return nil
}
