package diagnosis

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/rule"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/harvester"
)

// hourly is a leader whose one control plane is healthy, with a snapshot due every hour.
type hourly struct {
	t           *testing.T
	record      record.Record
	seen        snapshot.Snapshot
	now         time.Time
	take, prune steps.Action
}

func newHourly(t *testing.T) *hourly {
	h := &hourly{t: t, now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), record: record.New(spec.Spec{
		Cluster: spec.Cluster{Name: "demo", ControlPlane: spec.Pool{Replicas: 1}},
		Backup:  spec.Backup{Every: spec.Duration(time.Hour), S3: spec.S3{Bucket: "first"}},
	})}
	address := netip.MustParseAddr("192.0.2.1")
	h.record.Owner, h.record.Nodes["demo-cp-0"] = harvester.OwnerCluster, record.Node{Address: address}
	h.seen = snapshot.Snapshot{
		Local: snapshot.Local{Side: harvester.OwnerCluster}, Attempts: map[string]snapshot.Attempt{},
		Nodes: map[string]snapshot.Node{"demo-cp-0": {Talos: snapshot.Talos{
			Address: address, Access: snapshot.TalosOurs, Identity: snapshot.IdentityMatches,
			Etcd: snapshot.Etcd{Members: []snapshot.EtcdMember{{Hostname: "demo-cp-0"}}},
		}}},
	}
	h.take, h.prune = steps.SnapshotActions(h.record.Spec.Backup)
	return h
}

func (h *hourly) ends(action steps.Action, failures int) {
	h.now = h.now.Add(time.Second)
	h.seen.Attempts[action.Key()] = snapshot.Attempt{Succeeded: failures == 0, Failures: failures, EndedAt: h.now}
}

// after lets time pass, and checks the schedule's actions and findings.
func (h *hourly) after(wait time.Duration, want ...string) {
	h.t.Helper()
	h.now = h.now.Add(wait)
	h.record.Backup = steps.LearnBackup(situation.New(h.record, h.seen, h.now))
	s := situation.New(h.record, h.seen, h.now)
	var got []string
	for _, action := range steps.Upkeep(s) {
		if action.Verb == steps.TakeSnapshot || action.Verb == steps.PruneSnapshots {
			got = append(got, string(action.Verb))
		}
	}
	rules := []Rule{backupFailed(), backupOverdue()}
	rules[1].HoldOff = 0
	for _, f := range rule.Apply(rules, Input{Situation: s}, rule.Clock{Now: h.now}).Findings {
		got = append(got, string(f.Code))
	}
	if !slices.Equal(got, want) {
		h.t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheScheduleOutlastsItsLeader(t *testing.T) {
	h := newHourly(t)
	h.after(0, "take-snapshot")
	h.ends(h.take, 0)
	h.after(0, "prune-snapshots")
	h.ends(h.prune, 0)
	h.after(30 * time.Minute)
	clear(h.seen.Attempts)
	h.after(29 * time.Minute)
	h.after(time.Minute, "take-snapshot")
	h.ends(h.take, 0)
	h.after(0, "prune-snapshots")

	h.record.Spec.Backup.S3.Bucket = "second"
	h.after(0, "take-snapshot")
	h.record.Owner = harvester.OwnerWorkstation
	h.after(24 * time.Hour)
}

func TestFailingSnapshotsDeleteNothingAndAreReported(t *testing.T) {
	h := newHourly(t)
	h.ends(h.take, 1)
	h.after(time.Second)
	h.after(5*time.Second, "take-snapshot")
	h.ends(h.take, 30)
	h.after(9*time.Minute, "BackupFailed")
	h.after(24*time.Hour, "take-snapshot", "BackupFailed")
	h.ends(h.take, 0)
	h.ends(h.prune, 2)
	h.after(time.Minute, "prune-snapshots", "BackupFailed")
	h.ends(h.prune, 0)
	h.after(0)
}

func TestASnapshotThatCannotBeTakenBecomesOverdue(t *testing.T) {
	h := newHourly(t)
	h.after(0, "take-snapshot")
	h.ends(h.take, 0)
	h.ends(h.prune, 0)
	h.seen.Nodes["demo-cp-0"].Talos.Etcd.Members[0].Learner = true
	h.after(2 * time.Hour)
	h.after(5*time.Minute, "BackupOverdue")
}
