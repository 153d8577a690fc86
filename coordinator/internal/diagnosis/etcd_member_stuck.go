package diagnosis

import "github.com/furrow-dev/furrow/coordinator/internal/finding"

// EtcdMemberStuck is raised for a control plane that does not become a voting member.
const EtcdMemberStuck finding.Code = "EtcdMemberStuck"
