package kube

import (
	"context"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config"
	configapi "github.com/siderolabs/talos/pkg/machinery/config/config"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

const controlPlaneController = "k8s.ControlPlaneStaticPodController"

// renderControlPlane adds the three static pods once the local etcd is healthy. In the fast profile the other two
// wait for the API server to be ready, and so are spared their retries. All three go when etcd stops, and
// none changes while it is unhealthy.
func (k *Kubernetes) renderControlPlane(ctx context.Context) {
	if !k.sys.Await(ctx, func() bool { return k.sys.Up("etcd") }) {
		return
	}
	cfg := k.sys.Config.Get()
	if !k.sys.Retry(ctx, controlPlaneController, k.sys.Timing.Restart, func() error { return k.writeSecrets(cfg) }) {
		return
	}
	ready := system.NewValue[bool](k.sys)
	defer system.Start(ctx, k.renewServingCertificate, func(ctx context.Context) {
		if k.awaitLocalAPI(ctx) {
			k.sys.Logs.Report(controlPlaneController, k.dropOldLeases(ctx))
			ready.Set(true)
			k.sys.Record("api-server-ready", "")
		}
	})()

	type inputs struct {
		Config             config.Provider
		Address            netip.Addr
		Ready, EtcdRunning bool
	}
	system.Follow(ctx, k.sys, func() (inputs, bool) {
		address, ok := k.nodeAddress()
		etcd := k.sys.Service("etcd").Status()
		return inputs{k.sys.Config.Get(), address, ready.Get() || !k.sys.Timing.Fast, etcd.Running}, ok && etcd.Running == etcd.Healthy
	}, func(ctx context.Context, in inputs) {
		if !in.EtcdRunning {
			k.controlPlane.Set(nil)
			return
		}
		server, err := k.apiServerPod(in.Config, in.Address)
		if k.sys.Logs.Report(controlPlaneController, err); err != nil {
			return
		}
		if k.sys.Timing.Fast { // open watches would keep it, not serving, for the whole of the usual 30 s
			server.Spec.TerminationGracePeriodSeconds = new(int64(3))
		}
		pods, parts := []corev1.Pod{server}, in.Config.Machine().Controlplane()
		if in.Ready && !parts.ControllerManager().Disabled() {
			pods = append(pods, controllerManagerPod(in.Config))
		}
		if in.Ready && !parts.Scheduler().Disabled() {
			pods = append(pods, schedulerPod(in.Config))
		}
		k.sys.Logs.Report(controlPlaneController, k.publishComponents(ctx, in.Config, pods))
		k.controlPlane.Set(pods)
	})
}

func (k *Kubernetes) awaitLocalAPI(ctx context.Context) bool {
	cfg := k.sys.Config.Get()
	access, err := adminAccess(cfg, localServer(cfg))
	if k.sys.Logs.Report(controlPlaneController, err); err != nil {
		return false
	}
	client, err := kubernetes.NewForConfig(access)
	if k.sys.Logs.Report(controlPlaneController, err); err != nil {
		return false
	}
	for client.Discovery().RESTClient().Get().AbsPath("/readyz").Timeout(requestTimeout).MaxRetries(0).Do(ctx).Error() != nil {
		if !system.Sleep(ctx, k.sys.Timing.Retry) {
			return false
		}
	}
	return true
}

func (k *Kubernetes) apiServerPod(cfg config.Provider, address netip.Addr) (corev1.Pod, error) {
	server, endpoint := cfg.Cluster().APIServer(), cfg.Cluster().Endpoint().String()
	admission, err := k.writeAdmission(server.AdmissionControl())
	if err != nil {
		return corev1.Pod{}, err
	}
	return staticPod("kube-apiserver", server.Image(), server.ExtraVolumes(), map[string]string{
		"advertise-address": address.String(), "bind-address": "0.0.0.0", "secure-port": strconv.Itoa(cfg.Cluster().LocalAPIServerPort()),
		"allow-privileged": "true", "anonymous-auth": "false", "authorization-mode": "Node,RBAC", "enable-bootstrap-token-auth": "true",
		"enable-admission-plugins": "NodeRestriction", "admission-control-config-file": admission, "profiling": "false",
		"service-cluster-ip-range":        strings.Join(cfg.Cluster().Network().ServiceCIDRs(), ","),
		"kubelet-preferred-address-types": "InternalIP,ExternalIP,Hostname",

		"tls-cert-file": secret("apiserver.pem"), "tls-private-key-file": secret("apiserver.pem"), "client-ca-file": secret("roots.crt"),
		"kubelet-client-certificate": secret("kubelet-client.pem"), "kubelet-client-key": secret("kubelet-client.pem"),
		"encryption-provider-config": secret("encryption.json"),

		"api-audiences": endpoint, "service-account-issuer": endpoint,
		"service-account-key-file": secret("service-account.key"), "service-account-signing-key-file": secret("service-account.key"),

		"etcd-servers": fmt.Sprintf("https://127.0.0.1:%d", constants.EtcdClientPort), "etcd-cafile": secret("etcd-ca.crt"),
		"etcd-certfile": secret("etcd-client.pem"), "etcd-keyfile": secret("etcd-client.pem"),

		"requestheader-client-ca-file": secret("aggregator-ca.crt"), "requestheader-allowed-names": "front-proxy-client",
		"requestheader-username-headers": "X-Remote-User", "requestheader-group-headers": "X-Remote-Group",
		"requestheader-extra-headers-prefix": "X-Remote-Extra-",
		"proxy-client-cert-file":             secret("front-proxy-client.pem"), "proxy-client-key-file": secret("front-proxy-client.pem"),
	}, server.ExtraArgs()), nil
}

// electedFlags are patient, so that a busy machine does not lose its leaders. Nothing asks the two
// programs' own ports, so they are closed.
func electedFlags(kubeconfig string) map[string]string {
	return map[string]string{
		"kubeconfig": secret(kubeconfig), "secure-port": "0", "leader-elect": "true",
		"leader-elect-lease-duration": "40s", "leader-elect-renew-deadline": "30s", "leader-elect-retry-period": "4s",
	}
}

func controllerManagerPod(cfg config.Provider) corev1.Pod {
	manager, network := cfg.Cluster().ControllerManager(), cfg.Cluster().Network()
	return staticPod("kube-controller-manager", manager.Image(), manager.ExtraVolumes(), electedFlags("controller-manager.kubeconfig"), map[string]string{
		"allocate-node-cidrs": "true", "configure-cloud-routes": "false", "controllers": "*,tokencleaner",
		"cluster-cidr": strings.Join(network.PodCIDRs(), ","), "service-cluster-ip-range": strings.Join(network.ServiceCIDRs(), ","),
		"cluster-signing-cert-file": secret("ca.crt"), "cluster-signing-key-file": secret("ca.key"), "root-ca-file": secret("roots.crt"),
		"service-account-private-key-file": secret("service-account.key"), "use-service-account-credentials": "true",
		// It makes an account for each of its controllers as it starts, and every kubelet waits for that.
		"kube-api-qps": "100", "kube-api-burst": "200",
	}, manager.ExtraArgs())
}

func schedulerPod(cfg config.Provider) corev1.Pod {
	scheduler := cfg.Cluster().Scheduler()
	return staticPod("kube-scheduler", scheduler.Image(), scheduler.ExtraVolumes(), electedFlags("scheduler.kubeconfig"), scheduler.ExtraArgs())
}

// staticPod pulls the configured image, and runs in it the real program of that name from the node.
func staticPod(name, image string, extra []configapi.VolumeMount, flags ...map[string]string) corev1.Pod {
	program := programFor(name, image)
	pod := corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Namespace: metav1.NamespaceSystem,
			Labels: map[string]string{"tier": "control-plane", "k8s-app": name, "component": name},
		},
		Spec: corev1.PodSpec{
			HostNetwork: true, PriorityClassName: "system-cluster-critical", Priority: new(int32(2_000_000_000)),
			Containers: []corev1.Container{{
				Name: name, Image: image, Command: append([]string{program}, system.Flags(flags...)...),
				Env: []corev1.EnvVar{{Name: "GOGC", Value: "200"}},
			}},
		},
	}
	mount := func(volume, from, to string, readOnly bool) {
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: from}}})
		pod.Spec.Containers[0].VolumeMounts = append(pod.Spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: to, ReadOnly: readOnly})
	}
	mount("program", program, program, true)
	mount("libraries", "/lib", "/lib", true)
	mount("loader", "/lib64", "/lib64", true)
	mount("secrets", secretsDir, secretsDir, true)
	for _, volume := range extra {
		mount(volume.Name(), volume.HostPath(), volume.MountPath(), volume.ReadOnly())
	}
	return pod
}
