package record

import "github.com/furrow-dev/furrow/coordinator/internal/spec"

// Migrated returns the record in this build's format. Only the owner migrates, since an older
// coordinator cannot read the result.
func (r Record) Migrated() Record {
	if r.Format == 1 {
		r.Plain = true
	}
	r.Format = Format
	return r
}

// BuiltInFormat1 reports whether the cluster was built by a release of that format.
func (r Record) BuiltInFormat1() bool { return r.Plain || r.Format == 1 }

// AddonSpec is the spec from which to plan the addons: a plain cluster stays so until its file asks
// for the platform by name.
func (r Record) AddonSpec() spec.Spec {
	s := r.Spec
	if r.BuiltInFormat1() && s.Addons.Platform.Type == "" {
		s.Addons.Platform.Type = spec.None
	}
	return s
}
