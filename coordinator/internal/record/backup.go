package record

import (
	"net/netip"
	"time"
)

// Backup is the history of the scheduled snapshots, from which a new leader carries on.
type Backup struct {
	// Since is when the schedule began to run. Without a later snapshot, it is what one is overdue from.
	Since time.Time `json:"since,omitzero"`
	// StoredAt is when the last snapshot was stored.
	StoredAt time.Time `json:"storedAt,omitzero"`
	// Target is a digest of where it went and who can open it. Another target is due a snapshot at once.
	Target string `json:"target,omitempty"`
}

// Restore is the latest restore. It is stored before any new control plane is made.
type Restore struct {
	// SHA256 is the digest of the etcd snapshot. Until the record latches, etcd starts from nothing else.
	SHA256    string    `json:"sha256"`
	TakenAt   time.Time `json:"takenAt"`
	StartedAt time.Time `json:"startedAt"`
	// Endpoint is the one that the surviving workers were configured with.
	Endpoint netip.Addr `json:"endpoint,omitzero"`
}

// IsZero reports whether the cluster was never restored.
func (r Restore) IsZero() bool { return r == Restore{} }
