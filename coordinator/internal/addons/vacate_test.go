package addons

import (
	"slices"
	"testing"
)

func TestOnlyHealthyReplicasElsewhereLetANodeGo(t *testing.T) {
	var replicas []replica
	for _, fields := range [][4]string{
		{"safe", "leaving", "then", ""}, {"safe", "other", "then", ""},
		{"alone", "leaving", "then", ""},
		{"both-here", "leaving", "then", ""}, {"both-here", "leaving", "then", ""},
		{"other-failed", "leaving", "then", ""}, {"other-failed", "other", "then", "later"},
		{"other-rebuilding", "leaving", "then", ""}, {"other-rebuilding", "other", "", ""},
		{"already-lost", "leaving", "then", "later"},
	} {
		var r replica
		r.Spec.VolumeName, r.Spec.NodeID, r.Spec.HealthyAt, r.Spec.FailedAt = fields[0], fields[1], fields[2], fields[3]
		replicas = append(replicas, r)
	}
	if got, want := onlyOn("leaving", replicas), []string{"alone", "both-here", "other-failed", "other-rebuilding"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
