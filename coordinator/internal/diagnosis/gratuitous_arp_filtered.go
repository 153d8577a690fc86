package diagnosis

import "github.com/furrow-dev/furrow/coordinator/internal/finding"

// GratuitousARPFiltered is raised when nodes never hear the VIP announced.
const GratuitousARPFiltered finding.Code = "GratuitousARPFiltered"
