package diagnosis

import "github.com/furrow-dev/furrow/coordinator/internal/finding"

// TimeNotSynced is raised for a configured node whose clock is not set.
const TimeNotSynced finding.Code = "TimeNotSynced"
