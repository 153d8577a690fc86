package talos

import (
	"context"
	"slices"
	"testing"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	configres "github.com/siderolabs/talos/pkg/machinery/resources/config"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func (n *fakeNode) ImagePull(_ context.Context, r *machineapi.ImagePullRequest) (*machineapi.ImagePullResponse, error) {
	if r.GetReference() == "r.test/absent:1" {
		return nil, status.Error(codes.NotFound, "not found")
	}
	n.acted = append(n.acted, r.GetNamespace().String()+" "+r.GetReference())
	return &machineapi.ImagePullResponse{}, nil
}

func TestPullImagesGoesWaveByWaveAndOnAfterAFailure(t *testing.T) {
	c := open(t, haSpec())
	n := newNode(t, c)
	n.set(configres.NewMachineConfig(load(t, must(c.MachineConfig(t.Context(), nodeConfig(c, c.spec.Nodes()[0])))(t))))
	n.serveAs(c)
	err := c.PullImages(t.Context(), target(), [][]string{{"r.test/z:1", "r.test/absent:1", "r.test/etcd:v3"}, nil, {"r.test/b:1"}})
	wantError(t, err, "r.test/absent:1: not found", false)
	var want []string
	for _, name := range []string{"apiserver", "controller-manager", "scheduler"} {
		want = append(want, "NS_CRI registry.k8s.io/kube-"+name+":v"+c.spec.Kubernetes.Version)
	}
	n.locked(func() {
		slices.Sort(n.acted[:min(len(want), len(n.acted))])
		equal(t, "pulls", n.acted, append(want, "NS_CRI r.test/z:1", "NS_CRI r.test/b:1"))
	})
}
