package diagnosis

import "github.com/furrow-dev/furrow/coordinator/internal/finding"

// CertificateExpiring is raised for an agent's certificate that was not renewed in time.
const CertificateExpiring finding.Code = "CertificateExpiring"
