package checks

import (
	"slices"

	"github.com/furrow-dev/furrow/coordinator/internal/doctor/survey"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// HostMachinesUnsettled is raised when the Cluster API objects that drive Harvester's hosts are not in order.
const HostMachinesUnsettled finding.Code = "HostMachinesUnsettled"

func hostMachinesUnsettled() Check {
	return beforeUpgrade(Check{
		Code: HostMachinesUnsettled, Needs: []string{nodes, machines}, Uses: []string{clusters, survey.Kubeconfigs},
		Look: func(in Input) []Suspect {
			local, found := byKey(in.Clusters, hostsNamespace+"/local")
			if !found {
				return nil
			}
			facts := in.machineMismatches()
			if local.Status.Phase != "Provisioned" || local.Spec.Paused {
				facts = append(facts, fact("Cluster "+local.Key(), "its phase is %q, and spec.paused is %t", local.Status.Phase, local.Spec.Paused))
			}
			if secret := in.LocalKubeconfig; secret.Name != "" && secret.Labels["cluster.x-k8s.io/cluster-name"] != "local" {
				facts = append(facts, fact("Secret "+secret.Key(), "it lacks the label cluster.x-k8s.io/cluster-name=local"))
			}
			if len(facts) == 0 {
				return nil
			}
			return []Suspect{{
				Subject: local.Key(), Facts: facts, Summary: "an upgrade needs the local cluster provisioned, with one running Machine for each host",
				Remedy: "Put right what is listed. Delete a Machine only if its host has left the cluster for good.",
			}}
		},
	})
}

func (in Input) machineMismatches() []Fact {
	var (
		facts   []Fact
		covered []string
	)
	for _, machine := range in.Machines {
		if machine.Namespace != hostsNamespace {
			continue
		}
		host := machine.Status.NodeRef.Name
		if _, exists := byKey(in.Nodes, host); !exists || slices.Contains(covered, host) {
			facts = append(facts, fact("Machine "+machine.Key(), "it has no host of its own"))
		} else if machine.Status.Phase != "Running" {
			facts = append(facts, fact("Machine "+machine.Key(), "it is %s", machine.Status.Phase))
		}
		covered = append(covered, host)
	}
	for _, node := range in.Nodes {
		if !slices.Contains(covered, node.Name) {
			facts = append(facts, fact("Node "+node.Name, "it has no Machine"))
		}
	}
	return facts
}
