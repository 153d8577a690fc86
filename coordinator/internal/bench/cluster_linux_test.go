//go:build bench

package bench

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
)

// recording is the state of a healthy cluster of three control planes and two workers.
const recording = "../diagnosis/testdata/recorded/Healthy.HA.json.gz"

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// grownCluster copies the recording's last worker until the cluster has that many nodes. Their addresses
// are never dialled.
func grownCluster(tb testing.TB, nodes int) (state status.State) {
	file, err := os.Open(recording)
	check(tb, err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	check(tb, err)
	check(tb, json.NewDecoder(unzipped).Decode(&state))

	r, s := &state.Record, &state.Snapshot
	recorded := r.Spec.Nodes()
	model := recorded[len(recorded)-1].Name
	old, steps, claims, pods := r.Nodes[model], maps.Clone(r.Steps), maps.Clone(s.Harvester.Claims), s.Kubernetes.Pods
	pods = slices.DeleteFunc(slices.Clone(pods), func(p snapshot.Pod) bool {
		return p.Node != model || s.Kubernetes.Workloads[p.Workload].Kind == "Deployment"
	})
	r.Spec.Cluster.Workers.Replicas += nodes - len(recorded)
	for i, node := range r.Spec.Nodes()[len(recorded):] {
		address := netip.AddrFrom4([4]byte{10, 40, byte(1 + i/250), byte(1 + i%250)})
		rename := strings.NewReplacer(
			model, node.Name, old.Address.String()+"/24", address.String()+"/16", old.Address.String(), address.String(),
			old.MAC, fmt.Sprintf("02:00:00:00:%02x:%02x", i>>8, i&255), old.UUID, fmt.Sprintf("%08x%s", i, old.UUID[8:]),
		)
		r.Nodes[node.Name] = renamed(tb, old, rename)
		s.Nodes[node.Name] = renamed(tb, s.Nodes[model], rename)
		s.Harvester.VMs[node.Name] = renamed(tb, s.Harvester.VMs[model], rename)
		s.Kubernetes.Nodes[node.Name] = renamed(tb, s.Kubernetes.Nodes[model], rename)
		s.Kubernetes.Pods = append(s.Kubernetes.Pods, renamed(tb, pods, rename)...)
		maps.Copy(r.Steps, renamed(tb, steps, rename))
		maps.Copy(s.Harvester.Claims, renamed(tb, claims, rename))
	}
	return state
}

// renamed returns a deep copy with other names and addresses.
func renamed[T any](tb testing.TB, value T, rename *strings.Replacer) (copied T) {
	encoded, err := json.Marshal(value)
	check(tb, err)
	check(tb, json.Unmarshal([]byte(rename.Replace(string(encoded))), &copied))
	return copied
}
