package talos

import (
	"cmp"
	"context"
	"slices"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// SetImages changes the mirror of a running node, and adds the static pods or replaces those of the same
// names, without a reboot. The rest of its config stays as it is, other pods included.
func (c *Cluster) SetImages(ctx context.Context, t Target, pods []corev1.Pod, m Mirror) error {
	_, err := c.edit(ctx, t, "set the images of", machineapi.ApplyConfigurationRequest_NO_REBOOT, func(current config.Provider) ([]byte, error) {
		after, err := withImages(current, pods, m)
		if err != nil {
			return nil, permanentError{err}
		}
		return after, nil
	})
	return err
}

func withImages(current config.Provider, pods []corev1.Pod, m Mirror) ([]byte, error) {
	hostname := "node" // stands in, if the config leaves the name to DHCP
	if named := current.NetworkHostnameConfig(); named != nil && named.Hostname() != "" {
		hostname = named.Hostname()
	}
	wanted, err := staticPods(pods, hostname)
	if err != nil {
		return nil, err
	}
	patched, err := current.PatchV1Alpha1(func(base *v1alpha1.Config) error {
		m.trustIn(base, mirrorEndpoints(current.Documents()))
		held := &base.MachineConfig.MachinePods
		for _, pod := range wanted {
			if i := slices.IndexFunc(*held, func(old v1alpha1.Unstructured) bool { return podID(old) == podID(pod) }); i >= 0 {
				(*held)[i] = pod
			} else {
				*held = append(*held, pod)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	documents, err := m.replaceIn(patched.Documents())
	if err != nil {
		return nil, err
	}
	return encode(documents)
}

func podID(pod v1alpha1.Unstructured) string {
	object := unstructured.Unstructured{Object: pod.Object}
	return cmp.Or(object.GetNamespace(), corev1.NamespaceDefault) + "/" + object.GetName()
}

// podImages lists the images of a config's static pods, passing over whatever is not shaped like a pod.
func podImages(current config.Provider) []string {
	if current.RawV1Alpha1() == nil {
		return nil
	}
	var found []string
	for _, pod := range current.Machine().Pods() {
		field, _, _ := unstructured.NestedFieldNoCopy(pod, "spec", "containers")
		containers, _ := field.([]any)
		for _, container := range containers {
			fields, _ := container.(map[string]any)
			if image, ok := fields["image"].(string); ok {
				found = append(found, image)
			}
		}
	}
	return found
}
