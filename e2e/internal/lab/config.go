// Package lab brings a lab up and down, and talks to the process that runs it.
//
// Up starts this same program as pid 1 of the lab's namespaces. That process only collects orphans; its
// child is the site's router, Harvester and the hypervisor, and takes requests on a socket in the lab's
// directory.
package lab

// The commands that a lab runs in its own namespaces. They are not for people.
const (
	InitCommand   = "internal-init"
	ServeCommand  = "internal-serve"
	ProbeCommand  = "internal-probe"
	RemoveCommand = "internal-remove"
)

// Options choose what kind of lab to bring up.
type Options struct {
	Dir string `json:"dir"`
	// Profile is "fast" or "realistic", and Seed picks the realistic profile's delays.
	Profile string `json:"profile"`
	Seed    uint64 `json:"seed"`
	// CRDDir holds upstream's CRDs in its directory harvester. When it is empty the lab's own are used.
	CRDDir string `json:"crdDir"`
	// Faults are in force from the start.
	Faults []string `json:"-"`
}
