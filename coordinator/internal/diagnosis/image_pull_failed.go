package diagnosis

import "github.com/furrow-dev/furrow/coordinator/internal/finding"

// ImagePullFailed is raised when a node cannot pull a container image.
const ImagePullFailed finding.Code = "ImagePullFailed"
