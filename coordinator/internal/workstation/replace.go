package workstation

import (
	"context"
	"fmt"
	"slices"

	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/harvester"
)

// ReplaceOptions are the inputs of Replace.
type ReplaceOptions struct {
	Root statedir.Root
	// Cluster and Node are names. The node's may leave out the cluster's.
	Cluster, Node string
	// Approve is shown the VM that would be deleted, and returns nil to let it go.
	Approve func(node, vmUID string) error
}

// Replacement checks that a node can be replaced and asks for the approval. It returns the options with
// which Up does the work, and changes nothing itself.
func Replacement(ctx context.Context, options ReplaceOptions) (UpOptions, error) {
	state, err := Current(ctx, options.Root, options.Cluster)
	if err != nil {
		return UpOptions{}, err
	}
	r, s := state.Record, state.Situation()
	node := s.Node(options.Node)
	if node.Name == "" {
		node = s.Node(r.Name() + "-" + options.Node)
	}
	switch {
	case node.Name == "":
		return UpOptions{}, NotFoundError{fmt.Sprintf("cluster %s has no node %q; `furrow status %[1]s` lists its nodes", r.Name(), options.Node)}
	case r.Format == 1 && r.Owner == harvester.OwnerCluster:
		return UpOptions{}, InputError{fmt.Errorf("the cluster's coordinator is too old to replace nodes: run `furrow pivot %s --back` first", r.Name())}
	case node.Record.VMUID == "":
		return UpOptions{}, InputError{fmt.Errorf("%s has no VM yet: run `furrow up` to make it", node.Name)}
	}
	if err := steps.Irreplaceable(r, node.Name); err != nil {
		return UpOptions{}, InputError{fmt.Errorf("%s cannot be replaced: %w", node.Name, err)}
	}
	if err := options.Approve(node.Name, node.Record.VMUID); err != nil {
		return UpOptions{}, err
	}
	return UpOptions{Root: options.Root, Spec: r.Spec, Replace: node.Record.VMUID}, nil
}

// replacing reports whether the VM that the options replace is still in the record.
func (o UpOptions) replacing(r record.Record) bool {
	return o.Replace != "" && slices.ContainsFunc(r.Spec.Nodes(), func(n spec.Node) bool { return r.Nodes[n.Name].VMUID == o.Replace })
}
