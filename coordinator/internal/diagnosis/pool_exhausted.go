package diagnosis

import "github.com/furrow-dev/furrow/coordinator/internal/finding"

// PoolExhausted is raised when a Service finds no address left in the pool.
const PoolExhausted finding.Code = "PoolExhausted"
