package addons

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"helm.sh/helm/v3/pkg/chartutil"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"

	"github.com/furrow-dev/furrow/coordinator/internal/kube"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// cluster returns a spec with every addon but the platform's, in which each schedulable node has some data disks.
func cluster(controlPlanes, workers, disks int) spec.Spec {
	data := make([]spec.Disk, disks)
	return spec.Spec{
		Cluster: spec.Cluster{
			Name:         "c",
			ControlPlane: spec.Pool{Replicas: controlPlanes, ExtraDisks: data},
			Workers:      spec.Pool{Replicas: workers, ExtraDisks: data},
		},
		Network: spec.Network{
			VIP:              netip.MustParseAddr("192.0.2.10"),
			LoadBalancerPool: spec.Range{Start: netip.MustParseAddr("192.0.2.20"), End: netip.MustParseAddr("192.0.2.29")},
		},
		Kubernetes: spec.Kubernetes{Version: "1.34.3"},
		Addons: spec.Addons{
			CNI: spec.Choice{Type: "cilium"}, Storage: spec.Choice{Type: "longhorn"}, LoadBalancer: spec.Choice{Type: "metallb"},
			PlatformAddons: spec.PlatformAddons{Platform: spec.Choice{Type: spec.None}},
		},
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func planned(t *testing.T, s spec.Spec, name string) Addon {
	t.Helper()
	for _, addon := range must(Plan(s))(t) {
		if addon.Name == name {
			return addon
		}
	}
	t.Fatalf("%s is not planned", name)
	return Addon{}
}

func TestPlanFollowsTheSpec(t *testing.T) {
	for want, change := range map[string]func(*spec.Spec){
		"kube-vip[] cilium[] cert-manager[cilium] longhorn[cilium] metallb[cilium] traefik[metallb]": func(*spec.Spec) {},
		"cilium[] cert-manager[cilium] longhorn[cilium]":                                             func(s *spec.Spec) { s.Network = spec.Network{} },
		"kube-vip[] cert-manager[] longhorn[] metallb[] traefik[metallb]":                            func(s *spec.Spec) { s.Addons.CNI.Type = spec.None },
		"kube-vip[] cilium[] cert-manager[cilium]": func(s *spec.Spec) {
			s.Addons.Storage.Type, s.Addons.LoadBalancer.Type = spec.None, spec.None
		},
	} {
		s := cluster(3, 2, 1)
		change(&s)
		var got []string
		for _, addon := range must(Plan(s))(t) {
			got = append(got, fmt.Sprint(addon.Name, addon.DependsOn))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}

func TestADependencyMustComeFirst(t *testing.T) {
	_, err := resolve([]entry{{Name: "a", DependsOn: []string{"b"}}, {Name: "b", DependsOn: []string{"a"}}}, shape{})
	if err == nil {
		t.Error("a cycle was accepted")
	}
}

func TestValuesFitTheTopology(t *testing.T) {
	specs := []spec.Spec{cluster(1, 0, 1), cluster(3, 2, 2), cluster(3, 5, 0)}
	for _, test := range []struct{ addon, key, want string }{
		{Cilium, "operator.replicas", "[1 2 2]"},
		{Longhorn, "defaultSettings.defaultReplicaCount", "[1 2 3]"},
		{Longhorn, "persistence.defaultClassReplicaCount", "[1 2 3]"},
		{Longhorn, "defaultSettings.defaultDataPath", "[/var/mnt/longhorn /var/mnt/longhorn /var/lib/longhorn]"},
		{MetalLB, "speaker.ignoreExcludeLB", "[true false false]"},
		{Traefik, "deployment.replicas", "[1 2 2]"},
	} {
		var got []any
		for _, s := range specs {
			values := must(chartutil.ReadValues(planned(t, s, test.addon).Values))(t)
			got = append(got, must(values.PathValue(test.key))(t))
		}
		if fmt.Sprint(got) != test.want {
			t.Errorf("%s %s: got %v, want %s", test.addon, test.key, got, test.want)
		}
	}
}

func TestKubeVIPIsToldTheLinkOnlyWhenItIsKnown(t *testing.T) {
	for _, link := range []string{"", "enp1s0"} {
		addon := planned(t, cluster(3, 2, 1), KubeVIP)
		addon.shape.VIPLink = link
		objects := must(NewInstaller(nil, "").objects(t.Context(), addon))(t)
		var daemonSet appsv1.DaemonSet
		if err := yaml.UnmarshalStrict(must(json.Marshal(objects[len(objects)-1]))(t), &daemonSet); err != nil {
			t.Fatal(err)
		}
		want := map[string]string{"address": "192.0.2.10", "vip_subnet": "32", "vip_leasename": kube.VIPLease, "vip_interface": link}
		got := map[string]string{}
		for _, variable := range daemonSet.Spec.Template.Spec.Containers[0].Env {
			if _, checked := want[variable.Name]; checked {
				got[variable.Name] = variable.Value
			}
		}
		if link == "" {
			delete(want, "vip_interface")
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("environment with link %q (-want +got):\n%s", link, diff)
		}
	}
}
