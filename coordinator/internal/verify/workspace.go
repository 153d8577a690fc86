package verify

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

const (
	spacePrefix = "furrow-verify-"
	spaceLabel  = "furrow.dev/verify"
	// A run changes its namespace's beat every beatGap. One whose beat stands still for abandonedAfter was
	// killed. No clocks are compared, so runs from several machines leave each other alone.
	beatAnnotation = "furrow.dev/verify-beat"
	beatGap        = 2 * time.Second
	abandonedAfter = 10 * time.Second
	// deleteTimeout bounds the requests that an interrupt does not stop.
	deleteTimeout = 15 * time.Second
)

// workspace is the namespace that holds all of one run's test objects.
type workspace struct {
	client kubernetes.Interface
	// name is also the token that the test pods pass around.
	name string

	created once[struct{}]
	// stopBeating is nil until the namespace has been asked for.
	stopBeating func()
}

func newWorkspace(client kubernetes.Interface) *workspace {
	return &workspace{client: client, name: spacePrefix + strings.ToLower(rand.Text()[:8])}
}

// create makes the namespace the first time that it is called.
func (w *workspace) create(ctx context.Context) error {
	_, err := w.created.get(ctx, func(ctx context.Context) (struct{}, error) {
		// An interrupt in mid-request could let the namespace appear after its removal.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), deleteTimeout)
		defer cancel()
		w.stopBeating = w.beat()
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
			Name: w.name, Labels: map[string]string{spaceLabel: "true", "pod-security.kubernetes.io/enforce": "restricted"},
		}}
		if _, err := w.client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
			return struct{}{}, refused("namespace", err)
		}
		// Pods are refused until it exists, and its controller may be slower than they are.
		account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
		if _, err := w.client.CoreV1().ServiceAccounts(w.name).Create(ctx, account, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
			return struct{}{}, refused("ServiceAccount", err)
		}
		return struct{}{}, nil
	})
	return err
}

func (w *workspace) beat() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var beating sync.WaitGroup
	beating.Go(func() {
		for n := 1; sleep(ctx, beatGap); n++ {
			patch := fmt.Sprintf(`{"metadata":{"annotations":{%q:"%d"}}}`, beatAnnotation, n)
			// The next beat makes up for a lost one.
			_, _ = w.client.CoreV1().Namespaces().Patch(ctx, w.name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		}
	})
	return func() {
		cancel()
		beating.Wait()
	}
}

// remove deletes this run's namespace and those of killed runs, and waits until they and their volumes
// are gone. Once ctx has ended it only deletes its own, and leaves the rest to Kubernetes.
func (w *workspace) remove(ctx context.Context, timeout time.Duration) (string, error) {
	var names []string
	if w.stopBeating != nil {
		w.stopBeating()
		if err := w.delete(ctx, w.name); err != nil {
			return "", err
		}
		names = append(names, w.name)
	}
	abandoned, err := w.abandoned(ctx)
	for _, name := range abandoned {
		err = merged(err, w.delete(ctx, name))
	}
	if names = append(names, abandoned...); err == nil && len(names) > 0 {
		_, err = until(ctx, timeout, func(ctx context.Context) (struct{}, error) { return struct{}{}, w.gone(ctx, names) })
	}
	switch {
	case len(names) == 0 && (err == nil || ctx.Err() != nil):
		return "", skip("there was nothing to remove")
	case ctx.Err() != nil:
		return "Kubernetes is removing namespace " + strings.Join(names, ", "), nil //nolint:nilerr // an interrupt ends only the wait
	case len(abandoned) > 0:
		return "the test objects are gone, with those of " + count(len(abandoned), "earlier run"), err
	}
	return "the test objects are gone", err
}

// abandoned lists the namespaces of other runs that are over.
func (w *workspace) abandoned(ctx context.Context) (names []string, err error) {
	before, err := w.beats(ctx)
	if err != nil || len(before) == 0 || !sleep(ctx, abandonedAfter) {
		return nil, err
	}
	after, err := w.beats(ctx)
	for name, beat := range after {
		if earlier, known := before[name]; known && earlier == beat {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, err
}

func (w *workspace) beats(ctx context.Context) (map[string]string, error) {
	ctx, cancel := context.WithTimeout(ctx, deleteTimeout)
	defer cancel()
	list, err := w.client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{LabelSelector: spaceLabel})
	if err != nil {
		return nil, fmt.Errorf("list test namespaces: %w", err)
	}
	beats := map[string]string{}
	for _, namespace := range list.Items {
		if strings.HasPrefix(namespace.Name, spacePrefix) && namespace.Name != w.name {
			beats[namespace.Name] = namespace.Annotations[beatAnnotation]
		}
	}
	return beats, nil
}

// delete asks for a namespace's removal, whether or not ctx has ended.
func (w *workspace) delete(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), deleteTimeout)
	defer cancel()
	if _, err := w.volumesOf(ctx, []string{name}); err != nil {
		return err
	}
	if err := w.client.CoreV1().Namespaces().Delete(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return &failure{"the test namespace could not be deleted", seen(byKubernetes, "%v", err), "Run `kubectl delete namespace " + name + "`."}
	}
	return nil
}

// volumesOf lists the volumes that were made for the namespaces' claims, and sees to it that they go
// with them even if their class retains volumes. One that somebody made beforehand is left alone.
func (w *workspace) volumesOf(ctx context.Context, namespaces []string) (names []string, err error) {
	volumes := w.client.CoreV1().PersistentVolumes()
	list, err := volumes.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list volumes: %w", err)
	}
	for _, volume := range list.Items {
		claim := volume.Spec.ClaimRef
		if claim == nil || !slices.Contains(namespaces, claim.Namespace) || volume.Name != "pvc-"+string(claim.UID) {
			continue
		}
		names = append(names, volume.Name)
		if volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete {
			patch := []byte(`{"spec":{"persistentVolumeReclaimPolicy":"Delete"}}`)
			if _, err := volumes.Patch(ctx, volume.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
				return nil, fmt.Errorf("release volume %s: %w", volume.Name, err)
			}
		}
	}
	return names, nil
}

func (w *workspace) gone(ctx context.Context, names []string) error {
	var left []finding.Evidence
	for _, name := range names {
		namespace, err := w.client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return fmt.Errorf("read namespace %s: %w", name, err)
		}
		left = append(left, seen(byKubernetes, "namespace %s is %s", name, namespace.Status.Phase)...)
		for _, condition := range namespace.Status.Conditions {
			if condition.Status == corev1.ConditionTrue {
				left = append(left, seen(byKubernetes, "%s", condition.Message)...)
			}
		}
	}
	volumes, err := w.volumesOf(ctx, names)
	for _, name := range volumes {
		left = append(left, seen(byKubernetes, "volume %s is still there", name)...)
	}
	if len(left) == 0 {
		return err
	}
	return &failure{
		"the test objects were deleted, but have not gone", left,
		"Kubernetes goes on removing them. A node that is down, or a stopped Longhorn, holds them until it is back.",
	}
}
