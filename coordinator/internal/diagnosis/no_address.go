package diagnosis

import "github.com/furrow-dev/furrow/coordinator/internal/finding"

// NoAddress is raised for a running VM whose IPv4 address is not known.
const NoAddress finding.Code = "NoAddress"
