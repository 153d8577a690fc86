package workstation

import (
	"fmt"

	"github.com/furrow-dev/furrow/coordinator/internal/talos"
)

// Kubeconfig returns an admin kubeconfig for the cluster's endpoint.
func (c Cluster) Kubeconfig() ([]byte, error) {
	endpoint := c.Record.Endpoint()
	if !endpoint.IsValid() {
		return nil, c.noAddressYet()
	}
	cluster, err := talos.Open(c.Secrets.Talos, c.Record.Spec)
	if err != nil {
		return nil, err
	}
	return cluster.Kubeconfig(endpoint)
}

// Talosconfig returns an admin talosconfig for the control planes whose addresses are known.
func (c Cluster) Talosconfig() ([]byte, error) {
	addresses := c.Record.ControlPlaneAddresses()
	if len(addresses) == 0 {
		return nil, c.noAddressYet()
	}
	cluster, err := talos.Open(c.Secrets.Talos, c.Record.Spec)
	if err != nil {
		return nil, err
	}
	return cluster.Talosconfig(addresses)
}

func (c Cluster) noAddressYet() error {
	return NotFoundError{fmt.Sprintf("no control plane of %s has an address yet: `furrow status %[1]s` shows how far it is", c.Dir.Name)}
}
