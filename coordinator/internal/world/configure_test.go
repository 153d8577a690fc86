package world

import (
	"errors"
	"strings"
	"testing"

	"github.com/furrow-dev/furrow/coordinator/internal/situation"
)

func TestNoConfigIsMadeForANodeThatIsUnheardAndTheFailureIsRetried(t *testing.T) {
	_, err := new(World).machineConfig(t.Context(), new(situation.Situation), situation.Node{}, nil)
	var permanent interface{ Permanent() bool }
	if err == nil || !strings.Contains(err.Error(), "has not shown") || errors.As(err, &permanent) {
		t.Errorf("got %v, want a passing error that names what is missing", err)
	}
}
