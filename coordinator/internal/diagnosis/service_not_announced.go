package diagnosis

import "github.com/furrow-dev/furrow/coordinator/internal/finding"

// ServiceNotAnnounced is raised when a Service has an address that nobody answers for.
const ServiceNotAnnounced finding.Code = "ServiceNotAnnounced"
