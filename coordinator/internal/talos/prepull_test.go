package talos

import (
	"context"
	"testing"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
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

func TestPullImagesGoesOnAfterAFailure(t *testing.T) {
	c := open(t, haSpec())
	n := newNode(t, c)
	n.serveAs(c)
	err := c.PullImages(t.Context(), target(), []string{"r.test/a:1", "r.test/absent:1", "r.test/etcd:v3", "r.test/b:1"})
	wantError(t, err, "r.test/absent:1: not found", false)
	n.locked(func() { equal(t, "pulls", n.acted, []string{"NS_CRI r.test/a:1", "NS_CRI r.test/b:1"}) })
}
