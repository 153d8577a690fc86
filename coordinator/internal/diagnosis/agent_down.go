package diagnosis

import "github.com/furrow-dev/furrow/coordinator/internal/finding"

// AgentDown is raised for a node whose Talos API answers while its agent does not.
const AgentDown finding.Code = "AgentDown"
