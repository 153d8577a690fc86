package diagnosis

import "github.com/furrow-dev/furrow/coordinator/internal/finding"

// EtcdSplit is raised when control planes belong to different etcd clusters.
const EtcdSplit finding.Code = "EtcdSplit"
