package diagnosis

import "github.com/furrow-dev/furrow/coordinator/internal/finding"

// ExtensionMissing is raised when the Talos image lacks an extension that Longhorn needs.
const ExtensionMissing finding.Code = "ExtensionMissing"
