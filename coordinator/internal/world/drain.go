package world

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubectl/pkg/drain"
)

const (
	// drainAttempt bounds one attempt, so that what holds it up is soon reported.
	drainAttempt = 10 * time.Second
	// The pods of a dead node never confirm that they have stopped.
	unconfirmedStopSeconds = 120
)

// drain empties a node. It evicts pods, so that disruption budgets hold, and fails while the node has
// the last healthy replica of a Longhorn volume.
func (w *World) drain(ctx context.Context, name string) error {
	node, err := w.Kube.Typed.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	var refusals drainOutput
	helper := &drain.Helper{
		Ctx: ctx, Client: w.Kube.Typed, Out: io.Discard, ErrOut: &refusals,
		Force: true, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true, GracePeriodSeconds: -1,
		Timeout: drainAttempt, SkipWaitForDeleteTimeoutSeconds: unconfirmedStopSeconds, EvictErrorRetryDelay: time.Second,
	}
	if err := drain.RunCordonOrUncordon(helper, node, true); err != nil {
		return err
	}
	if err := w.installer.VacateStorage(ctx, name); err != nil {
		return err
	}
	if err := drain.RunNodeDrain(helper, name); err != nil {
		return fmt.Errorf("drain %s: %s", name, refusals.lastError(err))
	}
	// A replica elsewhere may have failed while the pods moved.
	return w.installer.VacateStorage(ctx, name)
}

func (w *World) deleteNode(ctx context.Context, name string) error {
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
