package diagnosis

import "github.com/furrow-dev/furrow/coordinator/internal/finding"

// VIPUnclaimed is raised when no node holds the VIP.
const VIPUnclaimed finding.Code = "VIPUnclaimed"
