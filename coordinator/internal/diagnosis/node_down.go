package diagnosis

import "github.com/furrow-dev/furrow/coordinator/internal/finding"

// NodeDown is raised for a node that nobody hears.
const NodeDown finding.Code = "NodeDown"
