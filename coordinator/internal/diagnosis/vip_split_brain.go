package diagnosis

import "github.com/furrow-dev/furrow/coordinator/internal/finding"

// VIPSplitBrain is raised when two of our nodes hold the VIP.
const VIPSplitBrain finding.Code = "VIPSplitBrain"
