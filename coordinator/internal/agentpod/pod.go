// Package agentpod says how the agent runs on a node: its pod, and the files that it needs.
package agentpod

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/furrow-dev/furrow/protocol"
)

const (
	// Name is that of the static pod, of the DaemonSet and of the container.
	Name = "furrow-agent"
	// Namespace is exempt from Pod Security on Talos.
	Namespace = metav1.NamespaceSystem
	// Entrypoint is the binary's path in the image.
	Entrypoint = "/furrow-agent"

	// nodeCritical is the value of system-node-critical. No admission plugin resolves it for a static pod.
	nodeCritical int32 = 2000001000
)

// Static returns the pod for machine.pods. It refers to no API object, since one invalid static pod
// makes kubelet drop them all, the API server included. It has no probe, since an unready static
// pod keeps a Talos control plane from being ready.
func Static(image string) corev1.Pod {
	return corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metadata(),
		Spec:       podSpec(image),
	}
}

// DaemonSet runs the same pod on every node.
func DaemonSet(image string) appsv1.DaemonSet {
	return appsv1.DaemonSet{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "DaemonSet"},
		ObjectMeta: metadata(),
		Spec: appsv1.DaemonSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels()},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels()},
				Spec:       podSpec(image),
			},
		},
	}
}

func labels() map[string]string { return map[string]string{"app.kubernetes.io/name": Name} }

func metadata() metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: Name, Namespace: Namespace, Labels: labels()}
}

func podSpec(image string) corev1.PodSpec {
	return corev1.PodSpec{
		HostNetwork:                   true,
		DNSPolicy:                     corev1.DNSDefault,
		AutomountServiceAccountToken:  new(false),
		EnableServiceLinks:            new(false),
		PriorityClassName:             "system-node-critical",
		Priority:                      new(nodeCritical),
		TerminationGracePeriodSeconds: new(int64(5)),
		Tolerations:                   []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		Containers:                    []corev1.Container{container(image)},
		Volumes: []corev1.Volume{
			hostPath("state", protocol.StateDir),
			hostPath("volumes", protocol.VolumeDir),
		},
	}
}

// hostPath sets no type: kubelet would check it in its own container, which lacks most host paths.
func hostPath(name, path string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path}}}
}

func container(image string) corev1.Container {
	return corev1.Container{
		Name:                     Name,
		Image:                    image,
		ImagePullPolicy:          corev1.PullIfNotPresent,
		Command:                  []string{Entrypoint},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{
				corev1.ResourceCPU:    resource.MustParse("10m"),
				corev1.ResourceMemory: resource.MustParse("32Mi"),
			},
			Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("64Mi")},
		},
		SecurityContext: &corev1.SecurityContext{
			// NET_RAW, for ARP and ICMP, takes effect only for uid 0.
			RunAsUser:                new(int64(0)),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}, Add: []corev1.Capability{"NET_RAW"}},
			AllowPrivilegeEscalation: new(false),
			ReadOnlyRootFilesystem:   new(true),
			SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		VolumeMounts: []corev1.VolumeMount{
			{Name: "state", MountPath: protocol.StateDir},
			// Writable, because sync latency is measured on an unnamed file.
			{Name: "volumes", MountPath: protocol.VolumeDir, MountPropagation: new(corev1.MountPropagationHostToContainer)},
		},
	}
}
