package diagnosis

import "github.com/furrow-dev/furrow/coordinator/internal/finding"

// DNSUnreachable is raised for a node none of whose resolvers answers.
const DNSUnreachable finding.Code = "DNSUnreachable"
