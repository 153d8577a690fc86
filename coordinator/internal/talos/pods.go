package talos

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"
	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const noAPIObjects = "a static pod cannot refer to API objects"

// staticPods converts pods for the machine config. Talos accepts any pod, and kubelet then drops the
// node's whole list for one that is invalid, the API server's included, so they are checked here.
// Kubernetes does not publish its validation as a library; these are the rules a manifest is likely
// to break.
func staticPods(pods []corev1.Pod, node string) ([]v1alpha1.Unstructured, error) {
	var converted []v1alpha1.Unstructured
	seen := map[string]bool{}
	for _, pod := range pods {
		pod.APIVersion, pod.Kind = "v1", "Pod"
		pod.Namespace = cmp.Or(pod.Namespace, corev1.NamespaceDefault)
		id := pod.Namespace + "/" + pod.Name
		problems := checkPod(pod, node)
		if seen[id] {
			problems = append(problems, field.Duplicate(field.NewPath("metadata", "name"), pod.Name))
		}
		seen[id] = true
		if err := problems.ToAggregate(); err != nil {
			return nil, fmt.Errorf("static pod %s: %w", id, err)
		}
		// By way of YAML, as machinery can copy only the types that its own parser yields.
		var object map[string]any
		encoded, err := json.Marshal(pod)
		if err == nil {
			err = yaml.Unmarshal(encoded, &object)
		}
		if err != nil {
			return nil, fmt.Errorf("encode static pod %s: %w", id, err)
		}
		delete(object, "status")
		converted = append(converted, v1alpha1.Unstructured{Object: object})
	}
	return converted, nil
}

func checkPod(pod corev1.Pod, node string) field.ErrorList {
	pod.Name += "-" + node // as kubelet names it
	problems := apivalidation.ValidateObjectMeta(&pod.ObjectMeta, true, apivalidation.NameIsDNSSubdomain, field.NewPath("metadata"))
	s, at := pod.Spec, field.NewPath("spec")
	if s.ServiceAccountName != "" || s.DeprecatedServiceAccount != "" || len(s.ImagePullSecrets) > 0 || len(s.ResourceClaims) > 0 {
		problems = append(problems, field.Forbidden(at, noAPIObjects+": remove the service account, pull secrets and resource claims"))
	}
	if len(s.Containers) == 0 {
		problems = append(problems, field.Required(at.Child("containers"), ""))
	}
	volumes := names{}
	for _, volume := range s.Volumes {
		at := at.Child("volumes").Key(volume.Name)
		problems = append(problems, volumes.add(at, volume.Name)...)
		other := volume.VolumeSource
		other.HostPath, other.EmptyDir, other.DownwardAPI = nil, nil, nil
		if other != (corev1.VolumeSource{}) {
			problems = append(problems, field.Forbidden(at, noAPIObjects+": use hostPath, emptyDir or downwardAPI"))
		}
		if volume.HostPath != nil && volume.HostPath.Path == "" {
			problems = append(problems, field.Required(at.Child("hostPath", "path"), ""))
		}
	}
	containers := names{}
	for _, c := range slices.Concat(s.InitContainers, s.Containers) {
		at := at.Child("containers").Key(c.Name)
		problems = slices.Concat(problems, containers.add(at, c.Name), checkContainer(at, c),
			checkMounts(at.Child("volumeMounts"), c, volumes), checkPorts(at.Child("ports"), c.Ports, s.HostNetwork))
	}
	return problems
}

func checkContainer(at *field.Path, c corev1.Container) (problems field.ErrorList) {
	if c.Image == "" || c.Image != strings.TrimSpace(c.Image) {
		problems = append(problems, field.Invalid(at.Child("image"), c.Image, "must name an image"))
	}
	if len(c.EnvFrom) > 0 {
		problems = append(problems, field.Forbidden(at.Child("envFrom"), noAPIObjects))
	}
	for _, env := range c.Env {
		if from := env.ValueFrom; from != nil && (from.SecretKeyRef != nil || from.ConfigMapKeyRef != nil) {
			problems = append(problems, field.Forbidden(at.Child("env").Key(env.Name), noAPIObjects))
		}
	}
	for name, limit := range c.Resources.Limits {
		if request := c.Resources.Requests[name]; request.Cmp(limit) > 0 {
			problems = append(problems, field.Invalid(at.Child("resources", "requests").Key(string(name)), request.String(), "exceeds the limit"))
		}
	}
	for _, probe := range []*corev1.Probe{c.StartupProbe, c.LivenessProbe, c.ReadinessProbe} {
		if probe != nil && probe.ProbeHandler == (corev1.ProbeHandler{}) {
			problems = append(problems, field.Required(at, "each probe needs a handler"))
		}
	}
	if privileged(c) && c.SecurityContext.AllowPrivilegeEscalation != nil && !*c.SecurityContext.AllowPrivilegeEscalation {
		problems = append(problems, field.Forbidden(at.Child("securityContext"), "a privileged container cannot forbid privilege escalation"))
	}
	return problems
}

func checkMounts(at *field.Path, c corev1.Container, volumes names) (problems field.ErrorList) {
	paths := map[string]bool{}
	for _, mount := range c.VolumeMounts {
		if !volumes[mount.Name] {
			problems = append(problems, field.NotFound(at, mount.Name))
		}
		if mount.MountPath == "" || paths[mount.MountPath] {
			problems = append(problems, field.Invalid(at.Key(mount.Name), mount.MountPath, "needs a mountPath of its own"))
		}
		paths[mount.MountPath] = true
		if p := mount.MountPropagation; p != nil && *p == corev1.MountPropagationBidirectional && !privileged(c) {
			problems = append(problems, field.Forbidden(at.Key(mount.Name), "Bidirectional propagation needs a privileged container"))
		}
	}
	return problems
}

func checkPorts(at *field.Path, ports []corev1.ContainerPort, hostNetwork bool) (problems field.ErrorList) {
	for _, port := range ports {
		reasons := validation.IsValidPortNum(int(port.ContainerPort))
		if port.Name != "" {
			reasons = append(reasons, validation.IsValidPortName(port.Name)...)
		}
		if hostNetwork && port.HostPort != 0 && port.HostPort != port.ContainerPort {
			reasons = append(reasons, "hostPort must equal containerPort on the host network")
		}
		for _, reason := range reasons {
			problems = append(problems, field.Invalid(at.Key(port.Name), port.ContainerPort, reason))
		}
	}
	return problems
}

func privileged(c corev1.Container) bool {
	return c.SecurityContext != nil && c.SecurityContext.Privileged != nil && *c.SecurityContext.Privileged
}

// names collects names that must be distinct DNS labels.
type names map[string]bool

func (n names) add(at *field.Path, name string) (problems field.ErrorList) {
	for _, reason := range validation.IsDNS1123Label(name) {
		problems = append(problems, field.Invalid(at, name, reason))
	}
	if n[name] {
		problems = append(problems, field.Duplicate(at, name))
	}
	n[name] = true
	return problems
}
