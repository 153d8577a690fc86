package addons

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

const longhornDriver = "driver.longhorn.io"

// longhornVolume is the part of a Longhorn Volume that says whether its replicas have disks.
type longhornVolume struct {
	Status struct {
		Conditions []struct {
			Type    string `json:"type"`
			Status  string `json:"status"`
			Message string `json:"message"`
		} `json:"conditions"`
	} `json:"status"`
}

// replica is the part of a Longhorn Replica that says whether it holds good data.
type replica struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		VolumeName string `json:"volumeName"`
		NodeID     string `json:"nodeID"`
		HealthyAt  string `json:"healthyAt"`
		FailedAt   string `json:"failedAt"`
	} `json:"spec"`
}

func (i *Installer) longhorn(resource string) dynamic.ResourceInterface {
	return i.client.Dynamic.Resource(schema.GroupVersionResource{Group: "longhorn.io", Version: "v1beta2", Resource: resource}).Namespace("longhorn-system")
}

// checkScheduled fails until a volume's replicas have disks. Longhorn binds a claim even when none has.
func (i *Installer) checkScheduled(ctx context.Context, name string) error {
	var volume longhornVolume
	object, err := i.longhorn("volumes").Get(ctx, name, metav1.GetOptions{})
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &volume)
	}
	if err != nil {
		return fmt.Errorf("read Longhorn volume %s: %w", name, err)
	}
	reason := "Longhorn has not looked at it yet"
	for _, condition := range volume.Status.Conditions {
		switch {
		case condition.Type != "Scheduled":
		case condition.Status == "True":
			return nil
		default:
			reason = condition.Message
		}
	}
	return fmt.Errorf("the test volume is bound, but its replicas have no disks: %s", reason)
}

// VacateStorage asks Longhorn to move its replicas off a node, and fails while the node holds the last
// healthy one of any volume. Without Longhorn it does nothing.
func (i *Installer) VacateStorage(ctx context.Context, node string) error {
	evict := []byte(`{"spec": {"allowScheduling": false, "evictionRequested": true}}`)
	if _, err := i.longhorn("nodes").Patch(ctx, node, types.MergePatchType, evict, metav1.PatchOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("ask Longhorn to leave %s: %w", node, err)
	}
	replicas, err := i.replicas(ctx)
	if err != nil {
		return err
	}
	nodes, err := i.client.Typed.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("list nodes: %w", err)
	}
	ready := map[string]bool{}
	for _, n := range nodes.Items {
		ready[n.Name] = slices.ContainsFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		})
	}
	if volumes := onlyOn(node, replicas, ready); len(volumes) > 0 {
		return fmt.Errorf("%s holds the last healthy replica of Longhorn volume %s", node, strings.Join(volumes, ", "))
	}
	return nil
}

// ForgetStorage removes what Longhorn remembers of a node whose machine and Node are gone. A later node
// of that name would otherwise inherit its disks and its eviction, and get no replica.
func (i *Installer) ForgetStorage(ctx context.Context, node string) error {
	replicas, err := i.replicas(ctx)
	if err != nil {
		return err
	}
	// Longhorn keeps a node for as long as a replica names it.
	for _, r := range replicas {
		if r.Spec.NodeID != node {
			continue
		}
		if err := i.longhorn("replicas").Delete(ctx, r.Metadata.Name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("delete Longhorn replica %s: %w", r.Metadata.Name, err)
		}
	}
	if err := i.longhorn("nodes").Delete(ctx, node, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete Longhorn node %s: %w", node, err)
	}
	return nil
}

func (i *Installer) replicas(ctx context.Context) ([]replica, error) {
	list, err := i.longhorn("replicas").List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("list Longhorn's replicas: %w", err)
	}
	replicas := make([]replica, len(list.Items))
	for n, item := range list.Items {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &replicas[n]); err != nil {
			return nil, fmt.Errorf("read Longhorn replica %s: %w", item.GetName(), err)
		}
	}
	return replicas, nil
}

// onlyOn lists the volumes that have a healthy replica on the node and none on another that is ready.
// A detached volume's replica looks healthy until Longhorn next starts it, even if its node is gone.
func onlyOn(node string, replicas []replica, ready map[string]bool) []string {
	var here []string
	elsewhere := map[string]bool{}
	for _, r := range replicas {
		switch {
		case r.Spec.HealthyAt == "" || r.Spec.FailedAt != "":
		case r.Spec.NodeID == node:
			here = append(here, r.Spec.VolumeName)
		case ready[r.Spec.NodeID]:
			elsewhere[r.Spec.VolumeName] = true
		}
	}
	slices.Sort(here)
	return slices.DeleteFunc(slices.Compact(here), func(volume string) bool { return elsewhere[volume] })
}
