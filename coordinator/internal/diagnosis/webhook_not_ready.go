package diagnosis

import "github.com/furrow-dev/furrow/coordinator/internal/finding"

// WebhookNotReady is raised when an admission webhook fails while its pods are ready.
const WebhookNotReady finding.Code = "WebhookNotReady"
