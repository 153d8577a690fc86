package diagnosis

import "github.com/furrow-dev/furrow/coordinator/internal/finding"

// AddonUnhealthy is raised when an addon's pods crash, or cannot be scheduled or started.
const AddonUnhealthy finding.Code = "AddonUnhealthy"
