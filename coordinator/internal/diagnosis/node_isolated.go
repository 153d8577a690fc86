package diagnosis

import "github.com/furrow-dev/furrow/coordinator/internal/finding"

// NodeIsolated is raised for a node that runs, but cannot be reached.
const NodeIsolated finding.Code = "NodeIsolated"
