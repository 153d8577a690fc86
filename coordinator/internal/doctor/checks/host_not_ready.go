package checks

import (
	"fmt"
	"slices"

	"github.com/furrow-dev/furrow/coordinator/internal/doctor/survey"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// HostNotReady is raised when a host is in no state to be upgraded.
const HostNotReady finding.Code = "HostNotReady"

func hostNotReady() Check {
	return beforeUpgrade(Check{Code: HostNotReady, Uses: []string{nodes, longhornNodes}, Look: func(in Input) []Suspect {
		witnesses := len(in.Nodes) - in.storageHosts()
		return gather(in.Nodes, func(node survey.Node) *Suspect {
			var problem, remedy string
			tainted := slices.ContainsFunc(node.Spec.Taints, func(t struct{ Key string }) bool { return t.Key == "node-role.kubernetes.io/etcd" })
			switch ready := node.Ready(); {
			case ready.Status != "" && ready.Status != "True":
				problem, remedy = ready.String(), "Bring the host back, or remove it from the cluster."
			case node.Spec.Unschedulable:
				problem, remedy = "it is cordoned", "End its maintenance mode, or uncordon it."
			case slices.Contains(in.Harvester.Evicting, node.Name):
				problem, remedy = "Longhorn has been asked to evict its replicas", "Let the eviction finish, and withdraw the request."
			case isWitness(node) && witnesses > 1:
				problem, remedy = fmt.Sprintf("it is one of %d witnesses", witnesses), "Keep one witness."
			case isWitness(node) && !tainted:
				problem, remedy = "it is a witness without the etcd taint", "Restore the taint node-role.kubernetes.io/etcd=true:NoExecute."
			default:
				return nil
			}
			return &Suspect{
				Subject: node.Name, Summary: "the host is not ready for an upgrade",
				Facts: []Fact{fact("Node "+node.Name, "%s", problem)}, Remedy: remedy,
			}
		})
	}})
}
