package diagnosis

import (
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

// SpecKeys tells the cluster file's reader which deadlines and hold-offs exist.
func SpecKeys() spec.Option { return spec.WithDiagnosisKeys(names(steps.Kinds()), names(Codes())) }

func names[S ~string](values []S) []string {
	out := make([]string, len(values))
	for i, value := range values {
		out[i] = string(value)
	}
	return out
}
