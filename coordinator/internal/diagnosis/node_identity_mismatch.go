package diagnosis

import "github.com/furrow-dev/furrow/coordinator/internal/finding"

// NodeIdentityMismatch is raised when another machine answers at a node's address.
const NodeIdentityMismatch finding.Code = "NodeIdentityMismatch"
