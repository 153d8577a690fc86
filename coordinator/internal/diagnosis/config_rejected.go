package diagnosis

import "github.com/furrow-dev/furrow/coordinator/internal/finding"

// ConfigRejected is raised when Talos refuses a node's config.
const ConfigRejected finding.Code = "ConfigRejected"
