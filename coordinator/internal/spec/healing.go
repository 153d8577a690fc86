package spec

import "time"

// Healing says when Furrow replaces a node by itself.
type Healing struct {
	ReplaceUnhealthy bool `json:"replaceUnhealthy,omitempty"`
	// After is zero when the file does not say.
	After Duration `json:"after,omitzero"`
}

// DefaultHealingAfter outlasts a reboot, a live migration and a restart of the VM on another host.
const DefaultHealingAfter = 15 * time.Minute

func healingKeys() key {
	return block("healing", "When Furrow replaces a node by itself.",
		value("replaceUnhealthy", boolean(), "Approves deleting a node that is proven dead, with its disks, and making it anew."),
		value("after", duration(time.Second), "How long a node must be dead first. The default is 15m."))
}
