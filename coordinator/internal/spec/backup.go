package spec

// Backup says where etcd snapshots go, and how often.
type Backup struct {
	Every Duration `json:"every,omitzero"`
}

func backupKeys() key {
	return block("backup", "Scheduled etcd snapshots.", value("every", duration(1), "The time between snapshots."))
}

func (r *reader) checkBackup(Backup) {}
