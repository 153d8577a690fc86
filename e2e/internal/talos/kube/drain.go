package kube

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

const drainTimeout = 5 * time.Minute

// applyCordon cordons the Node of a machine that is going away, and lifts only a cordon of its own.
func applyCordon(node *corev1.Node, stage runtime.MachineStage) {
	_, ours := node.Annotations[constants.AnnotationCordonedKey]
	switch stage {
	case runtime.MachineStageShuttingDown, runtime.MachineStageUpgrading, runtime.MachineStageResetting:
		if !node.Spec.Unschedulable {
			node.Spec.Unschedulable, node.Annotations[constants.AnnotationCordonedKey] = true, constants.AnnotationCordonedValue
		}
	case runtime.MachineStageBooting, runtime.MachineStageRunning:
		if node.Spec.Unschedulable && ours {
			node.Spec.Unschedulable = false
			delete(node.Annotations, constants.AnnotationCordonedKey)
		}
	}
}

// Drain waits a minute for the Node to be cordoned, and then evicts each pod that could run elsewhere. It
// succeeds even if some stay. The Node itself stays too.
func (k *Kubernetes) Drain(ctx context.Context) error {
	cfg, name := k.sys.Config.Get(), k.nodeName()
	if _, err := os.Stat(kubeletCertificate); os.IsNotExist(err) || cfg.Machine().Kubelet().SkipNodeRegistration() {
		return nil
	}
	if err := k.awaitCordon(ctx, name); err != nil {
		return fmt.Errorf("wait for node %s to be cordoned: %w", name, err)
	}
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	client, err := kubernetes.NewForConfig(kubeletAccess(cfg, kubeletServer(cfg)))
	if err != nil {
		return fmt.Errorf("drain %s: %w", name, err)
	}
	pods, err := client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + name})
	if err != nil {
		return fmt.Errorf("cannot get pods for node %s: %w", name, err)
	}
	var evictions sync.WaitGroup
	for _, pod := range pods.Items {
		if owner := metav1.GetControllerOf(&pod); owner == nil || owner.Kind == "DaemonSet" || pod.Annotations[corev1.MirrorPodAnnotationKey] != "" {
			continue
		}
		evictions.Go(func() {
			if err := k.evict(ctx, client.CoreV1().Pods(pod.Namespace), pod); err != nil {
				k.sys.Logs.Printf("WARNING: failed to evict pod: %s/%s: %v", pod.Namespace, pod.Name, err)
			}
		})
	}
	evictions.Wait()
	k.sys.Record("node-drained", name)
	return nil
}

func (k *Kubernetes) awaitCordon(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	_, err := k.sys.Resources.State.WatchFor(ctx, k8s.NewNodeStatus(k8s.NamespaceName, name).Metadata(),
		state.WithCondition(func(r resource.Resource) (bool, error) {
			status, ok := r.(*k8s.NodeStatus)
			return ok && status.TypedSpec().Unschedulable, nil
		}))
	return err
}

// evict asks for as long as a disruption budget refuses, and then waits a minute for the pod to go.
func (k *Kubernetes) evict(ctx context.Context, pods corev1client.PodInterface, pod corev1.Pod) error {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: &metav1.DeleteOptions{GracePeriodSeconds: new(int64(60))},
	}
	err := pods.EvictV1(ctx, eviction)
	for apierrors.IsTooManyRequests(err) && system.Sleep(ctx, k.sys.Timing.Restart) {
		err = pods.EvictV1(ctx, eviction)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for system.Sleep(ctx, k.sys.Timing.Retry) {
		current, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || (err == nil && current.UID != pod.UID) {
			return nil
		}
	}
	return fmt.Errorf("pod is still running on the node: %w", ctx.Err())
}
