package talos

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config"
	configtypes "github.com/siderolabs/talos/pkg/machinery/config/config"
	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
	"github.com/siderolabs/talos/pkg/machinery/config/configpatcher"
	"go.yaml.in/yaml/v3"

	"github.com/furrow-dev/furrow/coordinator/internal/mask"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// patchError says what is wrong with one of talos.patches: a cause and a fix, with no secret.
type patchError struct {
	index   int
	message string
}

func (e patchError) key() string   { return fmt.Sprintf("talos.patches[%d]", e.index) }
func (e patchError) Error() string { return e.key() + ": " + e.message }

// patch applies the node's patches in order. Only the end result must be sound, since one patch may complete another;
// when it is not, the patch that brought the fault is blamed.
func (c *Cluster) patch(own config.Provider, node spec.Node, files spec.Contents) (current config.Provider, err error) {
	var blamed *patchError
	var index int
	var fault string
	// Machinery panics on some input, such as a null in a list.
	defer func() {
		if recover() != nil {
			current, err = nil, patchError{index, "cannot be merged; check it for empty list items and values of the wrong kind"}
		}
	}()
	current = own
	for i, p := range c.spec.Talos.Patches {
		if !p.AppliesTo(node) {
			continue
		}
		index = i
		text := []byte(p.Patch)
		if !p.File.IsZero() {
			text = files[p.File.SHA256]
		}
		explain := func(err error) string { return mask.Text(err.Error(), mask.Secrets(text)) }
		next, err := merge(current, text)
		if err != nil {
			return nil, patchError{i, explain(err)}
		}
		current = next
		if err := c.checkPatched(own, current, node); err == nil {
			blamed = nil
		} else if blamed == nil || err.Error() != fault {
			blamed, fault = &patchError{i, explain(err)}, err.Error()
		}
	}
	if blamed != nil {
		return nil, *blamed
	}
	return current, nil
}

func merge(current config.Provider, text []byte) (config.Provider, error) {
	var root yaml.Node
	if yaml.Unmarshal(text, &root) == nil && len(root.Content) > 0 && root.Content[0].Kind == yaml.SequenceNode {
		return nil, errors.New("is a JSON patch, which Talos cannot apply to a config of several documents; write it as a strategic merge patch")
	}
	patch, err := configloader.NewFromBytes(text, configloader.WithAllowPatchDelete())
	if err != nil {
		return nil, explainLoad(err)
	}
	merged, err := configpatcher.StrategicMerge(current, configpatcher.NewStrategicMergePatch(patch))
	if err == nil && slices.ContainsFunc(merged.Documents(), isSelector) {
		err = errors.New("it deletes a document that is not there")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot be merged: %s; delete only what `furrow render` shows for each node that it applies to", redact(err.Error()))
	}
	if base := merged.RawV1Alpha1(); base == nil || base.MachineConfig == nil || base.ClusterConfig == nil {
		return nil, errors.New("deletes the main part of the config; delete single keys")
	}
	return merged, nil
}

func isSelector(document configtypes.Document) bool {
	_, ok := document.(configloader.Selector)
	return ok
}

// explainLoad leaves out the values that machinery's messages quote.
func explainLoad(err error) error {
	const fix = "see the Talos configuration reference"
	if _, dump, found := strings.Cut(err.Error(), "unknown keys found during decoding:\n"); found {
		var unknown yaml.Node
		_ = yaml.Unmarshal([]byte(dump), &unknown) // with nothing read, no key is named
		return fmt.Errorf("has the key %s, which Talos does not know; %s", firstPath(&unknown), fix)
	}
	text := regexp.MustCompile(" `[^`]*`| to \\*[\\w.]+| in type [\\w.]+").ReplaceAllString(err.Error(), "")
	return fmt.Errorf("is not a Talos config patch: %s; %s", redact(text), fix)
}

func firstPath(n *yaml.Node) string {
	switch {
	case len(n.Content) == 0:
		return ""
	case n.Kind != yaml.MappingNode:
		return firstPath(n.Content[0])
	}
	return strings.TrimSuffix(n.Content[0].Value+"."+firstPath(n.Content[1]), ".")
}
