package diagnosis

import "github.com/furrow-dev/furrow/coordinator/internal/finding"

// PodsRefused is raised when the API refuses to create a workload's pods.
const PodsRefused finding.Code = "PodsRefused"
