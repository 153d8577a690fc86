package world

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/kubectl/pkg/drain"

	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

const (
	// drainAttempt bounds one attempt, so that what holds it up is soon reported.
	drainAttempt = 10 * time.Second
	// The pods of a dead node never confirm that they have stopped.
	unconfirmedStopSeconds = 120
)

// drain empties a node for good, and fails while it has the last healthy replica of a Longhorn volume.
// The pods of a lifeless node have stopped already, and go with its Node.
func (w *World) drain(ctx context.Context, name string, lifeless bool) error {
	if err := w.cordon(ctx, name); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	if err := w.installer.VacateStorage(ctx, name); err != nil || lifeless {
		return err
	}
	if err := w.evict(ctx, name); err != nil {
		return err
	}
	// A replica elsewhere may have failed while the pods moved.
	return w.installer.VacateStorage(ctx, name)
}

// evacuate empties a node for a restart. Longhorn's own disruption budgets guard the last replicas. Where
// no other node takes work there is nowhere to go, and any budget would hold for ever.
func (w *World) evacuate(ctx context.Context, s *situation.Situation, name string) error {
	if !slices.ContainsFunc(s.Nodes, func(n situation.Node) bool { return n.Schedulable && n.Name != name }) {
		return nil
	}
	if err := w.cordon(ctx, name); err != nil {
		return err
	}
	return w.evict(ctx, name)
}

func (w *World) cordon(ctx context.Context, name string) error {
	return w.editNode(ctx, name, func(node *corev1.Node) {
		if !node.Spec.Unschedulable {
			node.Spec.Unschedulable = true
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, snapshot.CordonAnnotation, "true")
		}
	})
}

// admit lifts Furrow's own cordon and, from a node that runs the cluster's Talos, its hold.
func (w *World) admit(ctx context.Context, s *situation.Situation, n situation.Node) error {
	return w.editNode(ctx, n.Name, func(node *corev1.Node) {
		if node.Annotations[snapshot.CordonAnnotation] != "" {
			node.Spec.Unschedulable = false
			delete(node.Annotations, snapshot.CordonAnnotation)
		}
		if !s.Record.NeedsUpgrade(n.Talos.Version, n.Talos.Schematic) {
			node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == snapshot.HoldTaint })
		}
	})
}

func (w *World) editNode(ctx context.Context, name string, edit func(*corev1.Node)) error {
	nodes := w.Kube.Typed.CoreV1().Nodes()
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := nodes.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		edit(node)
		_, err = nodes.Update(ctx, node, metav1.UpdateOptions{})
		return err
	})
}

// evict moves a node's pods within their disruption budgets.
func (w *World) evict(ctx context.Context, name string) error {
	var refusals drainOutput
	helper := &drain.Helper{
		Ctx: ctx, Client: w.Kube.Typed, Out: io.Discard, ErrOut: &refusals,
		Force: true, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true, GracePeriodSeconds: -1,
		Timeout: drainAttempt, SkipWaitForDeleteTimeoutSeconds: unconfirmedStopSeconds, EvictErrorRetryDelay: time.Second,
	}
	if err := drain.RunNodeDrain(helper, name); err != nil {
		return fmt.Errorf("drain %s: %s", name, refusals.lastError(err))
	}
	return nil
}

// deleteNode makes the cluster forget a node whose VM is gone. Its etcd member may have joined after the
// first removal found none.
func (w *World) deleteNode(ctx context.Context, s *situation.Situation, name string) error {
	if s.Record.IsControlPlane(name) {
		if err := w.leaveEtcd(ctx, s, name); err != nil {
			return err
		}
	}
	err := w.Kube.Typed.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	return w.installer.ForgetStorage(ctx, name)
}

// drainOutput keeps the last error of what the drain library prints from its goroutines.
type drainOutput struct {
	mu   sync.Mutex
	last string
}

func (b *drainOutput) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if bytes.HasPrefix(line, []byte("error")) {
		b.last = strings.TrimSpace(string(line))
	}
	return len(line), nil
}

// lastError prefers the API's last refusal, which names the budget, to the timeout that followed it.
func (b *drainOutput) lastError(timeout error) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.last != "" {
		return b.last
	}
	return timeout.Error()
}
