package images

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/docker/cli/cli/config/configfile"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
)

// login is how to sign in to a registry, and what to tell the user if it refuses.
type login struct {
	authenticator authn.Authenticator
	advice        string
}

// findLogin reads what `docker login` or `podman login` stored. The registry client's own keychain is
// not used, because it runs credential helpers.
func findLogin(repository name.Repository) (login, error) {
	registry := repository.RegistryStr()
	key := registry
	if registry == name.DefaultRegistry {
		key = authn.DefaultAuthKey
	}
	advice := "log in with `docker login " + registry + "` or `podman login " + registry + "`"
	for _, path := range loginFiles() {
		file, err := os.Open(path)
		if err != nil {
			continue
		}
		config := configfile.New(path)
		err = config.LoadFromReader(file)
		file.Close()
		if err != nil {
			return login{}, fmt.Errorf("read registry logins from %s: %w", path, err)
		}
		if helper := cmp.Or(config.CredentialHelpers[key], config.CredentialsStore); helper != "" {
			advice = fmt.Sprintf("%s leaves logins to the helper %q, which Furrow does not run: set DOCKER_CONFIG to a directory "+
				"whose config.json has the login under \"auths\"", path, helper)
		}
		config.CredentialHelpers, config.CredentialsStore = nil, ""
		for _, key := range []string{repository.String(), key} {
			stored, err := config.GetAuthConfig(key)
			found := authn.AuthConfig{
				Username: stored.Username, Password: stored.Password,
				IdentityToken: stored.IdentityToken, RegistryToken: stored.RegistryToken,
			}
			if err == nil && found != (authn.AuthConfig{}) {
				return login{authn.FromConfig(found), "check that the login in " + path + " is current and may push there"}, nil
			}
		}
	}
	return login{authn.Anonymous, advice}, nil
}

func loginFiles() []string {
	under := func(dir, path string) string {
		if dir == "" {
			return ""
		}
		return filepath.Join(dir, path)
	}
	home, _ := os.UserHomeDir()
	return []string{
		under(cmp.Or(os.Getenv("DOCKER_CONFIG"), under(home, ".docker")), "config.json"),
		os.Getenv("REGISTRY_AUTH_FILE"),
		under(os.Getenv("XDG_RUNTIME_DIR"), "containers/auth.json"),
		under(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), under(home, ".config")), "containers/auth.json"),
	}
}
