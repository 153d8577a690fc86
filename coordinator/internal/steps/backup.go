package steps

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/harvester"
)

// The verbs of snapshots and restores.
const (
	TakeSnapshot   Verb = "take-snapshot"   // a digest of the target
	PruneSnapshots Verb = "prune-snapshots" // a digest of the target
	Recover        Verb = "recover"
	Rejoin         Verb = "rejoin"
)

// SnapshotActions are the schedule's two actions. Their subject changes with the spec's storage, credentials
// and recipients, so that how they fared with old ones does not count.
func SnapshotActions(b spec.Backup) (take, prune Action) {
	s3 := b.S3
	s3.Credentials.Path, s3.CA.Path = "", ""
	target := fmt.Sprintf("%.6x", sha256.Sum256(fmt.Appendf(nil, "%q %q", s3, b.Recipients)))
	return Action{TakeSnapshot, target}, Action{PruneSnapshots, target}
}

// Scheduled reports whether the cluster should now be taking snapshots by itself.
func Scheduled(s *situation.Situation) bool {
	return s.Spec.Backup.Every > 0 && s.Record.Owner == harvester.OwnerCluster
}

// LearnBackup returns the schedule's history with what the situation adds to it.
func LearnBackup(s *situation.Situation) record.Backup {
	history := s.Record.Backup
	if !Scheduled(s) {
		history.Since = time.Time{}
		return history
	}
	if history.Since.IsZero() {
		history.Since = s.Now.UTC().Round(0)
	}
	take, _ := SnapshotActions(s.Spec.Backup)
	if attempt := take.In(s); attempt.Succeeded && !attempt.EndedAt.Equal(history.StoredAt) {
		history.StoredAt, history.Target = attempt.EndedAt.UTC().Round(0), take.Subject
	}
	return history
}

// SnapshotDeadline is when the schedule is overdue: a whole period late, and a little for the upload.
// It is zero while there is no schedule.
func SnapshotDeadline(s *situation.Situation) time.Time {
	const allowance = 5 * time.Minute
	history := s.Record.Backup
	if !Scheduled(s) || history.Since.IsZero() {
		return time.Time{}
	}
	every := time.Duration(s.Spec.Backup.Every)
	if history.StoredAt.Before(history.Since) {
		return history.Since.Add(every + allowance)
	}
	return history.StoredAt.Add(2*every + allowance)
}

// SnapshotSource picks a control plane whose etcd member votes and has a leader. It prefers the node that
// asks, since the data then stays off the network.
func SnapshotSource(s *situation.Situation) (source situation.Node, ok bool) {
	for _, node := range s.ControlPlanes() {
		votes := slices.ContainsFunc(node.Talos.Etcd.Members, func(m snapshot.EtcdMember) bool { return m.Hostname == node.Name && !m.Learner })
		if votes && node.Answers(snapshot.TalosOurs) && (!ok || node.Name == s.Local.Node) {
			source, ok = node, true
		}
	}
	return source, ok
}

func backupUpkeep(s *situation.Situation) []Action { return append(schedule(s), rejoins(s)...) }

func schedule(s *situation.Situation) []Action {
	if !Scheduled(s) || s.Local.Side != harvester.OwnerCluster {
		return nil
	}
	take, prune := SnapshotActions(s.Spec.Backup)
	every, history := time.Duration(s.Spec.Backup.Every), s.Record.Backup
	taken, pruned := take.In(s), prune.In(s)

	var actions []Action
	if taken.Succeeded && (pruned.Failures > 0 || pruned.EndedAt.Before(taken.EndedAt)) && rested(s, pruned) {
		actions = append(actions, prune)
	}
	// A last snapshot that is far in the future was dated by a wrong clock, and must not stop the schedule.
	due := history.Target != take.Subject || s.Age(history.StoredAt).Abs() >= every
	if _, ok := SnapshotSource(s); ok && due && rested(s, taken) {
		actions = append(actions, take)
	}
	return actions
}

// rested spaces out the tries after a failure, since each may read the whole database.
func rested(s *situation.Situation, attempt snapshot.Attempt) bool {
	const first, slowest = 5 * time.Second, 10 * time.Minute
	return attempt.Failures == 0 ||
		s.Age(attempt.EndedAt) >= min(first<<min(attempt.Failures-1, 8), slowest, time.Duration(s.Spec.Backup.Every))
}

// rejoins lists the workers that outlived a restore and cannot come back by themselves: a kubelet registers
// only as it starts, so one whose Node the snapshot lacks never would; and without a VIP the endpoint may have moved.
func rejoins(s *situation.Situation) []Action {
	restore := s.Record.Restore
	if restore.IsZero() || !s.Kubernetes.Answering || !s.Record.Done(Join.Of(s.Record.Bootstrap.Node)) {
		return nil
	}
	moved := restore.Endpoint != s.Record.Endpoint() && !s.Record.Done(Pivot.Name())
	var actions []Action
	for _, node := range s.Nodes {
		if node.IsControlPlane() || !node.Answers(snapshot.TalosOurs) || !node.VM.Ours || !node.VM.CreatedAt.Before(restore.StartedAt) {
			continue
		}
		rejoin := Action{Rejoin, node.Name}
		if !node.Registered && !s.Record.Done(Join.Of(node.Name)) || moved && !rejoin.In(s).Succeeded {
			actions = append(actions, rejoin)
		}
	}
	return actions
}
