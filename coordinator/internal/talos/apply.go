package talos

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/cosi-project/runtime/pkg/safe"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"
	configres "github.com/siderolabs/talos/pkg/machinery/resources/config"
)

// NeedsReboot is the Reason of a change that Talos cannot make on a running node.
const NeedsReboot = "needs-reboot"

type rebootError struct{ error }

func (rebootError) Reason() string { return NeedsReboot }

// Generator makes the config that a node should have, given the files in the one that it has.
type Generator func(held []File) ([]byte, error)

// Apply gives a running node a new config, and reports whether it differed. Unless mayReboot, a change
// that needs a reboot is not made, and its error has the Reason NeedsReboot.
func (c *Cluster) Apply(ctx context.Context, t Target, generate Generator, mayReboot bool) (changed bool, err error) {
	mode := machineapi.ApplyConfigurationRequest_NO_REBOOT
	if mayReboot {
		mode = machineapi.ApplyConfigurationRequest_AUTO
	}
	changed, err = c.edit(ctx, t, "reconfigure", mode, func(current config.Provider) ([]byte, error) { return generate(heldFiles(current)) })
	if err != nil && strings.Contains(err.Error(), "can't be applied in immediate mode") {
		err = rebootError{errors.New("its new config needs a reboot")}
	}
	return changed, err
}

// SetAPIServer gives a control plane the API server of the generated config, and changes nothing else.
func (c *Cluster) SetAPIServer(ctx context.Context, t Target, generate Generator) error {
	_, err := c.edit(ctx, t, "upgrade the API server of", machineapi.ApplyConfigurationRequest_NO_REBOOT, func(current config.Provider) ([]byte, error) {
		generated, err := generate(heldFiles(current))
		if err != nil {
			return nil, err
		}
		wanted, err := configloader.NewFromBytes(generated)
		if err != nil {
			return nil, errors.New(redact(err.Error()))
		}
		patched, err := current.PatchV1Alpha1(func(base *v1alpha1.Config) error {
			base.ClusterConfig.APIServerConfig = cmp.Or(base.ClusterConfig.APIServerConfig, &v1alpha1.APIServerConfig{})
			base.ClusterConfig.APIServerConfig.ContainerImage = wanted.Cluster().APIServer().Image()
			return nil
		})
		if err != nil {
			return nil, err
		}
		return encode(patched.Documents())
	})
	return err
}

// edit applies what change makes of a node's active config, unless that is the same.
func (c *Cluster) edit(
	ctx context.Context, t Target, operation string, mode machineapi.ApplyConfigurationRequest_Mode, change func(config.Provider) ([]byte, error),
) (changed bool, err error) {
	err = c.onOurNode(ctx, t, operation, func(ctx context.Context, n *connection) error {
		active, err := n.activeConfig(ctx)
		if err != nil {
			return err
		}
		after, err := change(active)
		if err != nil {
			return err
		}
		if before, err := encode(active.Documents()); err == nil && bytes.Equal(before, after) {
			return nil
		}
		err = n.apply(ctx, after, mode)
		changed = err == nil
		return err
	})
	return changed, err
}

func (n *connection) activeConfig(ctx context.Context) (config.Provider, error) {
	active, err := safe.StateGetByID[*configres.MachineConfig](ctx, n.state, configres.ActiveID)
	if err != nil {
		return nil, fmt.Errorf("read its config: %s", message(err))
	}
	return active.Provider(), nil
}

func heldFiles(current config.Provider) []File {
	var files []File
	if base := current.RawV1Alpha1(); base != nil && base.MachineConfig != nil {
		for _, file := range base.MachineConfig.MachineFiles {
			files = append(files, File{Path: file.FilePath, Mode: file.Permissions(), Content: []byte(file.FileContent)})
		}
	}
	return files
}
