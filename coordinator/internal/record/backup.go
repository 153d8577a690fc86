package record

import "time"

// Backup is the history of the scheduled snapshots, from which a new leader carries on.
type Backup struct {
	// Since is when the schedule began. It is what a cluster with no snapshot yet is overdue from.
	Since time.Time `json:"since,omitzero"`
	// Name, TakenAt and Bytes describe the last snapshot that was stored.
	Name    string    `json:"name,omitempty"`
	TakenAt time.Time `json:"takenAt,omitzero"`
	Bytes   int64     `json:"bytes,omitempty"`
	// Settings is a digest of where that snapshot went and who can open it. New settings are due at once.
	Settings string `json:"settings,omitempty"`
}

// Restore is the latest restore. It is stored before any control plane is deleted or made.
type Restore struct {
	// SHA256 is the digest of the etcd snapshot. While the record has not latched, etcd starts from no other.
	SHA256    string    `json:"sha256"`
	TakenAt   time.Time `json:"takenAt"`
	StartedAt time.Time `json:"startedAt"`
	// Cleared is set once the restored data holds no Node or coordinator pod of the lost control planes.
	Cleared bool `json:"cleared,omitempty"`
}

// IsZero reports whether the cluster was never restored.
func (r Restore) IsZero() bool { return r == Restore{} }
