package diagnosis

import "github.com/furrow-dev/furrow/coordinator/internal/finding"

// MTUMismatch is raised when large packets vanish between two nodes.
const MTUMismatch finding.Code = "MTUMismatch"
