// Package factory is what the lab's Image Factory knows: its schematics, and what its installers install.
package factory

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Installer is what an installer image puts on a system disk.
type Installer struct {
	Version, Platform string
	// Schematic is empty for Sidero's plain installer.
	Schematic  string
	Extensions []string
}

// FindInstaller returns the installer that is published as REPOSITORY:TAG. The releases are those of Talos 1.12.
func FindInstaller(reference string) (Installer, bool) {
	const repositories = `ghcr\.io/siderolabs/installer|factory\.talos\.dev/(?:(metal|nocloud)-)?installer/([0-9a-f]{64})`
	parts := regexp.MustCompile(`^(?:` + repositories + `):(v1\.12\.(?:\d|1[01]))$`).FindStringSubmatch(reference)
	if parts == nil {
		return Installer{}, false
	}
	installer, known := Installer{Platform: parts[1], Schematic: parts[2], Version: parts[3]}, true
	if installer.Platform == "" {
		installer.Platform = "metal"
	}
	if installer.Schematic != "" {
		installer.Extensions, known = Extensions(installer.Schematic)
	}
	return installer, known
}

// Extensions returns the extensions of the schematic with that ID. The factory knows every ordering of
// every subset of three.
func Extensions(id string) ([]string, bool) { return search(id, nil) }

func search(id string, chosen []string) ([]string, bool) {
	if SchematicID(chosen) == id {
		return chosen, true
	}
	for _, next := range []string{"iscsi-tools", "qemu-guest-agent", "util-linux-tools"} {
		if slices.Contains(chosen, next) {
			continue
		}
		if found, ok := search(id, append(slices.Clone(chosen), next)); ok {
			return found, true
		}
	}
	return nil, false
}

// SchematicID is the SHA-256 of the canonical YAML of a schematic with those official extensions.
func SchematicID(extensions []string) string {
	text := "customization: {}\n"
	if len(extensions) > 0 {
		const item = "            - siderolabs/"
		text = "customization:\n    systemExtensions:\n        officialExtensions:\n" + item + strings.Join(extensions, "\n"+item) + "\n"
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
}
