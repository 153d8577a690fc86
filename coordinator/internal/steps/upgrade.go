package steps

import "github.com/furrow-dev/furrow/coordinator/internal/spec"

// upgradeStep brings a node to the record's Talos.
func upgradeStep(wanted spec.Node) Step {
	return rollStep(Upgrade, wanted, func(r roll) Verdict {
		if running := r.node.Talos; running.Version != "" && !r.Record.NeedsUpgrade(running.Version, running.Schematic) {
			return r.back()
		}
		return r.restarting(UpgradeTalos, "run Talos "+r.Record.Upgrade.Version)
	})
}
