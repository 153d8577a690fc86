package addons

import (
	"fmt"
	"strings"
	"testing"

	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

func TestImagesGoWhereTheirPodsMay(t *testing.T) {
	workload := func(kind, image, fields, podFields string) spec.Document {
		return spec.Document(fmt.Sprintf(`{"apiVersion":"apps/v1","kind":%q,"metadata":{"name":%q},"spec":{%s"template":{"spec":{%s
			"initContainers":[{"image":%[2]q}],"containers":[{"image":%[2]q}]}}}}`, kind, image, fields, podFields))
	}
	const anyTaint = `"tolerations":[{"operator":"Exists"}],`
	s := cluster(3, 2, 1)
	s.Addons.Manifests = []spec.UserAddon{{Name: "m", Inline: []spec.Document{
		workload("DaemonSet", "cni", "", anyTaint+`"nodeSelector":{"kubernetes.io/os":"linux"},`),
		workload("DaemonSet", "vip", "", anyTaint+`"nodeSelector":{"node-role.kubernetes.io/control-plane":""},`),
		workload("DaemonSet", "storage", "", ""),
		workload("Deployment", "web", "", ""),
		workload("Deployment", "off", `"replicas":0,`, ""),
		workload("StatefulSet", "private", "", `"imagePullSecrets":[{"name":"key"}],`),
	}}}
	pods := must(NewInstaller(nil, "").Pods(t.Context(), planned(t, s, "m")))(t)

	few, many := s.Nodes(), cluster(3, mostCandidates+1, 1).Nodes()
	tainted := few[3]
	tainted.Taints = []spec.Taint{{Key: "gpu", Effect: "NoSchedule"}}
	for name, test := range map[string]struct {
		node spec.Node
		all  []spec.Node
		want string
	}{
		"a control plane":  {few[0], few, "cni vip"},
		"a worker":         {few[3], few, "cni storage web"},
		"a tainted worker": {tainted, few, "cni"},
		"one of many":      {many[3], many, "cni storage"},
		"a lone node":      {cluster(1, 0, 0).Nodes()[0], cluster(1, 0, 0).Nodes(), "cni vip storage web"},
	} {
		var images []string
		for _, pod := range pods {
			images = append(images, pod.ImagesFor(test.node, test.all)...)
		}
		if got := strings.Join(images, " "); got != test.want {
			t.Errorf("%s gets %q, want %q", name, got, test.want)
		}
	}
}
