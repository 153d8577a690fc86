package diagnosis

import "github.com/furrow-dev/furrow/coordinator/internal/finding"

// PoolConflict is raised when a machine that is not ours answers for a load balancer address.
const PoolConflict finding.Code = "PoolConflict"
