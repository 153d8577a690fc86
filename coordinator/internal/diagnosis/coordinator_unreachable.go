package diagnosis

import "github.com/furrow-dev/furrow/coordinator/internal/situation"

// CoordinatorUnreachable is raised when the nodes cannot pull from the workstation.
const CoordinatorUnreachable = situation.CoordinatorUnreachable
