package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config"
	configapi "github.com/siderolabs/talos/pkg/machinery/config/config"
	"github.com/siderolabs/talos/pkg/machinery/config/types/cri"

	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

const hostsDir = "/etc/cri/conf.d/hosts"

// lacksIdentity reports whether ClientIdentity would panic, as it does in machinery 1.12.1 for a
// RegistryTLSConfig document without one.
func lacksIdentity(tls configapi.RegistryTLSConfig) bool {
	document, ok := tls.(*cri.RegistryTLSConfigV1Alpha1)
	return ok && document.TLSClientIdentity == nil
}

// followRegistries takes registry settings from each new config. Before Talos 1.12.2 that panic stops
// the controller which does so, and then no new mirror, root or credential applies.
func (r *Runtime) followRegistries(ctx context.Context) {
	affected := slices.Contains([]string{"v1.12.0", "v1.12.1"}, r.sys.Machine.Image.TalosVersion)
	system.Follow(ctx, r.sys, func() (config.Provider, bool) { return r.sys.Config.Get(), true }, func(_ context.Context, cfg config.Provider) {
		const controller = "cri.RegistriesConfigController"
		settings := cmp.Or(r.settings.Get(), criConfig)
		if affected && slices.ContainsFunc(slices.Collect(maps.Values(cfg.RegistryTLSConfigs())), lacksIdentity) {
			r.sys.Logs.Report(controller, fmt.Errorf("controller %q panicked: runtime error: invalid memory address or nil pointer dereference", controller))
		} else {
			r.sys.Logs.Report(controller, r.writeHosts(hostFiles(cfg)))
			settings = criConfig + credentials(cfg)
		}
		r.settings.Set(settings)
	})
}

// hostFiles renders containerd's registry directories, by path. containerd 1.6 wants a host table in
// each file, even an empty one.
func hostFiles(cfg config.Provider) map[string]string {
	files, tls := map[string]string{}, cfg.RegistryTLSConfigs()
	for host, settings := range tls {
		dir := hostDir(host)
		files[dir+"/hosts.toml"] = tlsSettings(files, dir, host, settings) + "[host]\n"
	}
	for registry, mirror := range cfg.RegistryMirrorConfigs() {
		dir, root, hosts := hostDir(registry), "", ""
		for i, endpoint := range mirror.Endpoints() {
			settings := fmt.Sprintf("capabilities = [\"pull\", \"resolve\"]\noverride_path = %t\n", endpoint.OverridePath())
			if address, err := url.Parse(endpoint.Endpoint()); err == nil && tls[address.Host] != nil {
				settings += tlsSettings(files, dir, address.Host, tls[address.Host])
			}
			// The last mirror takes the place of the registry itself, which containerd would try last.
			if mirror.SkipFallback() && i == len(mirror.Endpoints())-1 {
				root = fmt.Sprintf("server = %q\n%s", endpoint.Endpoint(), settings)
			} else {
				hosts += fmt.Sprintf("[host.%q]\n%s", endpoint.Endpoint(), settings)
			}
		}
		files[dir+"/hosts.toml"] = root + "[host]\n" + hosts
	}
	return files
}

// checkMirrors refuses what Talos refuses for its own pulls, and containerd lets through for pods'.
func checkMirrors(cfg config.Provider, image string) error {
	registry, _, _ := strings.Cut(image, "/")
	mirror := cmp.Or(cfg.RegistryMirrorConfigs()[registry], cfg.RegistryMirrorConfigs()["*"])
	if mirror == nil {
		return nil
	}
	for _, endpoint := range mirror.Endpoints() {
		if address, err := url.Parse(endpoint.Endpoint()); err == nil && address.Scheme != "https" && cfg.RegistryTLSConfigs()[address.Host] != nil {
			return fmt.Errorf("TLS config specified for non-HTTPS registry: %q", address.Host)
		}
	}
	return nil
}

func hostDir(host string) string {
	if host == "*" {
		host = "_default"
	} else if i := strings.LastIndex(host, ":"); i > 0 {
		host = host[:i] + "_" + host[i+1:] + "_"
	}
	return filepath.Join(hostsDir, host)
}

// tlsSettings adds a host's certificates to files, and returns the settings that name them.
func tlsSettings(files map[string]string, dir, host string, tls configapi.RegistryTLSConfig) string {
	settings, prefix := "", filepath.Join(dir, host)
	if tls.InsecureSkipVerify() {
		settings += "skip_verify = true\n"
	}
	if len(tls.CA()) > 0 {
		files[prefix+"-ca.crt"] = string(tls.CA())
		settings += fmt.Sprintf("ca = %q\n", prefix+"-ca.crt")
	}
	if !lacksIdentity(tls) && tls.ClientIdentity() != nil {
		client := tls.ClientIdentity()
		files[prefix+"-client.crt"], files[prefix+"-client.key"] = string(client.Crt), string(client.Key)
		settings += fmt.Sprintf("client = [[%q, %q]]\n", prefix+"-client.crt", prefix+"-client.key")
	}
	return settings
}

// writeHosts writes certificates before the files that name them, since a pull may read at any time.
func (r *Runtime) writeHosts(files map[string]string) error {
	var err error
	for _, settings := range []bool{false, true} {
		for name, content := range files {
			if strings.HasSuffix(name, ".toml") == settings {
				err = errors.Join(err, r.sys.WriteFile(name, []byte(content), 0o600))
			}
		}
	}
	dirs, listErr := os.ReadDir(r.sys.Path(hostsDir))
	if !errors.Is(listErr, fs.ErrNotExist) {
		err = errors.Join(err, listErr)
	}
	for _, dir := range dirs {
		if _, wanted := files[filepath.Join(hostsDir, dir.Name(), "hosts.toml")]; !wanted {
			err = errors.Join(err, os.RemoveAll(r.sys.Path(hostsDir, dir.Name())))
		}
	}
	return err
}
