// Package manifests embeds the YAML that Furrow installs or offers as an example.
package manifests

import "embed"

// FS holds the YAML files of this directory's subdirectories, under paths such as
// addons/catalogue.yaml. Files nested any deeper are left out.
//
//go:embed */*.yaml
var FS embed.FS
