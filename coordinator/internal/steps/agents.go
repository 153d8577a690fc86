package steps

import (
	"github.com/furrow-dev/furrow/coordinator/internal/images"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
)

// agentsStep runs the agent as a DaemonSet, for a spec that wants no static pod. Each node's join
// step waits for its own agent.
func agentsStep() Step {
	return Step{Kind: Agents, After: []string{Etcd.Name()}, Decide: func(s *situation.Situation) Verdict {
		if deploy := (Action{DeployAgents, AgentImage(s)}); !deploy.In(s).Succeeded {
			return Verdict{WaitingFor: "the agents' DaemonSet", Actions: []Action{deploy}}
		}
		return done()
	}}
}

// AgentImage is the reference by which nodes should pull the agent.
func AgentImage(s *situation.Situation) string {
	return images.Reference(s.Spec.Images.Registry, images.Agent, s.Record.Images.Agent)
}
