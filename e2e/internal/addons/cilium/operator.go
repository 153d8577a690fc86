package cilium

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/addons/control"
	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
	"github.com/furrow-dev/furrow/e2e/internal/addons/pod"
)

// Operator reaches the API server, and then only holds its port on the host.
func Operator(ctx context.Context, c pod.Container) error {
	if err := connect(ctx, c.API); err != nil {
		return err
	}
	if err := pod.Healthy(ctx, "127.0.0.1:9234"); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// connect gives the API server a minute. Without k8sServiceHost it is sought at a Service address, which is dead.
func connect(ctx context.Context, api *kube.Client) error {
	for deadline := time.Now().Add(time.Minute); ; {
		slog.Info("Establishing connection to apiserver", "ipAddr", api.Host)
		err := api.Get(ctx, kube.Path("v1", "", "namespaces", "kube-system"), nil)
		if err == nil {
			slog.Info("Connected to apiserver")
			return nil
		}
		if time.Now().After(deadline) || !control.Sleep(ctx, time.Second) {
			return fmt.Errorf("unable to contact k8s api-server: %w", errors.Join(err, ctx.Err()))
		}
	}
}
