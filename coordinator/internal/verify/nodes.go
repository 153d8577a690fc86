package verify

import (
	"context"
	"fmt"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

func (r *run) checkAPI(ctx context.Context) (string, error) {
	if s := r.now(); !s.Record.Bootstrap.Latched {
		return "", &failure{
			"the cluster has no Kubernetes API yet", seen(byWorkstation, "etcd has not been bootstrapped"),
			r.askStatus("Finish `furrow up` first."),
		}
	}
	return r.soon(ctx, func(context.Context) (string, error) {
		if k := r.kubernetes.Load(); !k.Answering {
			return "", &failure{
				"no control plane's Kubernetes API answers", seen(byWorkstation, "%s", k.Error),
				r.askStatus("See that the control planes run, and that this machine reaches their port 6443."),
			}
		}
		return "the Kubernetes API answers on a control plane's own address", nil
	})
}

func (r *run) checkNodes(ctx context.Context) (string, error) {
	return r.soon(ctx, func(context.Context) (string, error) {
		var unready []finding.Evidence
		nodes := r.now().Nodes
		for _, node := range nodes {
			switch {
			case !node.Registered:
				unready = append(unready, seen(byKubernetes, "%s has no Node", node.Name)...)
			case !node.Kube.Ready:
				unready = append(unready, seen(byKubernetes, "%s is not Ready", node.Name)...)
			}
		}
		if len(unready) > 0 {
			return "", &failure{
				fmt.Sprintf("%d of %s not Ready", len(unready), count(len(nodes), "node")), unready,
				r.askStatus("See that each VM runs and reaches the API, and read `kubectl describe node NAME`."),
			}
		}
		return count(len(nodes), "node") + " Ready", nil
	})
}
