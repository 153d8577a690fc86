package spec

import (
	"fmt"
	"slices"
)

// Patch is a Talos strategic merge patch. With no Role, Pool or Node it is for every node.
type Patch struct {
	Role Role   `json:"role,omitempty"`
	Pool string `json:"pool,omitempty"`
	Node string `json:"node,omitempty"`
	// Exactly one of Patch and File is set.
	Patch Document  `json:"patch,omitempty"`
	File  LocalFile `json:"file,omitzero"`
}

// AppliesTo reports whether the patch is for the node.
func (p Patch) AppliesTo(n Node) bool {
	return (p.Role == "" || p.Role == n.Role) && (p.Pool == "" || p.Pool == n.Pool) && (p.Node == "" || p.Node == n.Name)
}

func patchKeys() key {
	return list("patches", "Strategic merge patches to the machine configs, applied in order.", block("", "",
		value("role", choice(string(ControlPlane), string(Worker)), "Only for the nodes with this role."),
		value("pool", label(), "Only for the nodes of this pool."),
		value("node", label(), "Only for the node with this name."),
		freeForm("patch", "The patch: one machine config document."),
		localFile("file", "A file that holds the patch, which may have several documents.")))
}

func (r *reader) checkPatches(s Spec) {
	var pools, names []string
	for _, p := range s.Cluster.pools() {
		pools = append(pools, p.name)
	}
	var nodes []Node
	if len(s.Talos.Patches) > 0 && s.Cluster.size() <= maxNodes {
		nodes = s.Nodes()
	}
	for _, n := range nodes {
		names = append(names, n.Name)
	}
	for i, p := range s.Talos.Patches {
		path := fmt.Sprintf("talos.patches[%d]", i)
		switch {
		case !r.sound(path+".patch", path+".file"):
		case p.Patch == "" && p.File.IsZero():
			r.fail(path, "holds no patch; write it under the key patch, or name a file")
		case p.Patch != "" && !p.File.IsZero():
			r.fail(path, "has both patch and file; make two items of it")
		case p.Pool != "" && !slices.Contains(pools, p.Pool):
			r.fail(path+".pool", "there is no pool %s; %s", p.Pool, suggest(p.Pool, pools))
		case len(nodes) == 0 || s.Cluster.Name == "":
		case p.Node != "" && !slices.Contains(names, p.Node):
			r.fail(path+".node", "there is no node %s; %s", p.Node, suggest(p.Node, names))
		case !slices.ContainsFunc(nodes, p.AppliesTo):
			r.note(path, "has no effect, and is not checked: it applies to none of the cluster's nodes; check its role, pool and node")
		}
	}
}

func suggest(name string, names []string) string {
	if near := nearest(name, names); near != "" {
		return "did you mean " + near + "?"
	}
	return "write one such as " + names[0]
}
