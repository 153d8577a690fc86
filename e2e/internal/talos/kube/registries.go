package kube

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config"
	configapi "github.com/siderolabs/talos/pkg/machinery/config/config"
)

const hostsDir = "/etc/cri/conf.d/hosts"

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
	if client := tls.ClientIdentity(); client != nil {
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
