package diagnosis

import "github.com/furrow-dev/furrow/coordinator/internal/finding"

// AddressChanged is raised for a node that has left the address at which it took its config.
const AddressChanged finding.Code = "AddressChanged"
