package statedir

import "path/filepath"

// Restore holds etcd's data, decrypted, from the start of a restore until etcd has it.
func (c Cluster) Restore() string { return filepath.Join(c.dir, "restore") }
