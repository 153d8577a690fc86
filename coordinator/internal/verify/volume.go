package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/protocol"
)

const (
	claimName = "data"
	dataFile  = "/data/test"
)

func (r *run) checkVolume(ctx context.Context) (string, error) {
	longhorn, planned := r.graph.Addon(addons.Longhorn)
	if !planned {
		return "", skip("the cluster has no storage addon")
	}
	nodes, err := until(ctx, min(r.Timeout, mostPatience), func(context.Context) ([]string, error) { return r.attachingNodes(longhorn) })
	if err != nil {
		return "", err
	}
	if err := r.space.create(ctx); err != nil {
		return "", err
	}
	if _, err := r.kube.Typed.CoreV1().PersistentVolumeClaims(r.space.name).Create(ctx, newClaim(), metav1.CreateOptions{}); err != nil {
		return "", refused("claim", err)
	}
	// A pod that waits for its volume could not tell that its image is too old.
	if _, err := r.servers.get(ctx, r.startServers); errors.As(err, new(skip)) {
		return "", err
	}
	writer, reader := nodes[0], nodes[len(nodes)-1]
	if err := r.useVolume(ctx, protocol.TestPodWrite, writer); err != nil {
		return "", err
	}
	if err := r.useVolume(ctx, protocol.TestPodRead, reader); err != nil {
		return "", err
	}
	return fmt.Sprintf("a pod on %s wrote a new volume, and another on %s read it", writer, reader), nil
}

// attachingNodes lists the Ready nodes on which Longhorn's manager is. Those that it does not tolerate
// can attach no volume.
func (r *run) attachingNodes(longhorn addons.Addon) (nodes []string, err error) {
	k, manager := r.kubernetes.Load(), longhorn.Namespace+"/longhorn-manager"
	for _, pod := range k.Pods {
		if pod.Workload == manager && pod.Ready && k.Nodes[pod.Node].Ready {
			nodes = append(nodes, pod.Node)
		}
	}
	if len(nodes) == 0 {
		return nil, &failure{
			"no node can attach a volume", seen(byKubernetes, "%s has no ready pod on a Ready node", manager),
			r.askStatus("Mend Longhorn first."),
		}
	}
	slices.Sort(nodes)
	return nodes, nil
}

func newClaim() *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: claimName},
		Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: new(addons.Longhorn),
			AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			// The least that XFS takes, should the class ask for it.
			Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("300Mi")}},
		},
	}
}

// useVolume runs a job on the volume, and deletes its pod so that the volume can go to another node.
func (r *run) useVolume(ctx context.Context, job, node string) error {
	pod := r.newPod(job, node, dataFile)
	pod.Spec.Volumes = []corev1.Volume{{
		Name: claimName, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claimName}},
	}}
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: claimName, MountPath: "/data"}}
	fix := r.askStatus("Read `kubectl -n longhorn-system get nodes.longhorn.io,volumes.longhorn.io` and the log of Longhorn's manager.")

	pod, err := r.runPod(ctx, pod)
	if f, ok := errors.AsType[*failure](err); ok && f.cause == didNotStart {
		f.cause, f.fix = fmt.Sprintf("the pod that should %s the volume on %s did not start", job, node), fix
		claim, err := r.kube.Typed.CoreV1().PersistentVolumeClaims(r.space.name).Get(ctx, claimName, metav1.GetOptions{})
		if err == nil && claim.Status.Phase != corev1.ClaimBound {
			f.cause = "a claim of class " + addons.Longhorn + " does not bind"
			f.evidence = append(lastWarning(*r.kubernetes.Load(), r.space.name, claimName), f.evidence...)
		}
	}
	if err != nil {
		return err
	}
	if ended := ending(pod); ended.ExitCode != 0 {
		return &failure{fmt.Sprintf("a pod on %s could not %s the volume", node, job), seen(byTestPod, "%s", strings.TrimSpace(ended.Message)), fix}
	}
	if err := r.kube.Typed.CoreV1().Pods(r.space.name).Delete(ctx, pod.Name, metav1.DeleteOptions{}); err != nil {
		return fmt.Errorf("delete pod %s: %w", pod.Name, err)
	}
	return nil
}
