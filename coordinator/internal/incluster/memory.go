package incluster

import (
	"os"
	"runtime/debug"
)

// gcPercent is a third of Go's own. A coordinator shares its node's memory with etcd, and has time to spare.
const gcPercent = 33

// SpareMemory has this process collect garbage sooner, unless GOGC says otherwise.
func SpareMemory() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
}
