package workstation

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/diagnosis"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/harvester"
)

// renewal gives the in-cluster coordinator the workstation's Harvester credentials when its own fail.
// Credentials that work are never replaced: the workstation's may name an address that nodes cannot reach.
type renewal struct {
	tried bool
	// replaced is the start of the coordinator that had the old credentials, once new ones are sent.
	replaced time.Time
}

// follow takes each of the coordinator's states, and reports whether a renewal is still under way.
func (r *renewal) follow(ctx context.Context, c *Cluster, state status.State, wanted spec.Spec) (bool, error) {
	failing := hasFinding(state, diagnosis.HarvesterUnauthorized) || hasFinding(state, diagnosis.HarvesterUnreachable)
	if failing && !r.tried {
		r.tried = true
		sent, err := c.sendCredentials(ctx, state, wanted.ProviderConfig.Harvester.KubeconfigPath)
		if sent {
			r.replaced = state.Snapshot.StartedAt
		}
		return sent, err
	}
	if r.replaced.IsZero() {
		return false, nil
	}
	restarted := !state.Snapshot.StartedAt.Equal(r.replaced)
	return !restarted || !failing && !state.Snapshot.Harvester.Synced, nil
}

func (c *Cluster) sendCredentials(ctx context.Context, state status.State, path string) (sent bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, proposeTimeout)
	defer cancel()
	kubeconfig, err := provenKubeconfig(ctx, state.Record, path)
	if err != nil {
		if hasFinding(state, diagnosis.HarvesterUnreachable) {
			return false, nil // Harvester may be away for everyone, which the finding already says
		}
		return false, InputError{fmt.Errorf("the cluster's credentials for Harvester are refused, and %s does not work either: %w; "+
			"download a new kubeconfig to it", path, err)}
	}
	target, err := c.resource(state.Record)
	if err != nil {
		return false, err
	}
	_, secrets, err := target.Load(ctx)
	if err != nil || bytes.Equal(secrets.HarvesterKubeconfig, kubeconfig) {
		return false, err
	}
	secrets.HarvesterKubeconfig = kubeconfig
	if err := target.ReplaceSecrets(ctx, secrets); err != nil {
		return false, fmt.Errorf("send Harvester's new credentials to the cluster: %w", err)
	}
	c.Secrets = secrets
	return true, c.Dir.Store().Put(ctx, state.Record, secrets)
}

// provenKubeconfig reads a kubeconfig that can travel, and that sees this cluster's own Lease.
func provenKubeconfig(ctx context.Context, r record.Record, path string) ([]byte, error) {
	kubeconfig, err := harvester.LoadKubeconfig(path)
	if err != nil {
		return nil, err
	}
	if kubeconfig.ExecPlugin {
		return nil, errors.New("it runs a program for its credentials, which cannot travel into the cluster")
	}
	client, err := harvester.Connect(kubeconfig.Data, r.Target())
	if err != nil {
		return nil, err
	}
	lease, err := client.Lease(ctx)
	if err == nil && lease.ClusterUID != r.UID {
		err = errors.New("it names a Harvester that does not have this cluster")
	}
	return kubeconfig.Data, err
}
