package diagnosis

import "github.com/furrow-dev/furrow/coordinator/internal/finding"

// HelmReleaseLocked is raised when somebody else has left an addon's release pending.
const HelmReleaseLocked finding.Code = "HelmReleaseLocked"
