package spec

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
