package factory

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestFindInstaller(t *testing.T) {
	const guide = "dc7b152cb3ea99b821fcb7340ce7168313ce393d663740b791c36f6e95fc8586"
	extensions := []string{"iscsi-tools", "qemu-guest-agent"}
	for reference, want := range map[string]Installer{
		"ghcr.io/siderolabs/installer:v1.12.11":                     {Version: "v1.12.11", Platform: "metal"},
		"factory.talos.dev/installer/" + guide + ":v1.12.2":         {"v1.12.2", "metal", guide, extensions},
		"factory.talos.dev/nocloud-installer/" + guide + ":v1.12.2": {"v1.12.2", "nocloud", guide, extensions},
	} {
		got, _ := FindInstaller(reference)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", reference, diff)
		}
	}
	for _, reference := range []string{
		"ghcr.io/siderolabs/installer:v1.12.99", "ghcr.io/siderolabs/kubelet:v1.12.2",
		"factory.talos.dev/metal-installer/" + strings.Repeat("0", 64) + ":v1.12.2",
	} {
		if _, ok := FindInstaller(reference); ok {
			t.Errorf("%s was found", reference)
		}
	}
}
