package mask

import (
	"strings"
	"testing"
)

func TestSecretsAreMasked(t *testing.T) {
	for _, text := range []string{
		"adminPassword: hush", "db: {pass: hush}", "apiKey: hush", "tls.key: hush", "secrets: {anything: [hush]}", "auth: hush",
		"token: 'hush' # hush", "env: [{name: DB_PASSWORD, value: hush}]", "args: [--token=hush]", "args: [--password, hush]",
		"url: postgres://user:hush@db/app", "url: https://example.com/?token=hush&a=b", "header: Bearer hushhushhush",
		"{kind: Secret, stringData: {a: hush}}", "files: [{path: /var/a, content: hush}]", "first: &a hush\npassword: *a",
		"first: &a {user: hush}\ncredentials: *a", "config: |\n  user = a\n  password = hush\n", `config: '{"clientSecret":"hush"}'`,
		"pem: |\n  -----BEGIN EC PRIVATE KEY-----\n  hush\n  -----END EC PRIVATE KEY-----\n", "a: 1\n---\npassword: hush",
		"patch: |\n  env:\n    - name: DB_PASSWORD\n      value: hush\n",
	} {
		masked, err := YAML([]byte(text))
		if err != nil || strings.Contains(string(masked), "hush") || !strings.Contains(string(masked), Redacted) {
			t.Errorf("%q became %q, %v", text, masked, err)
		}
		if found := strings.Join(Secrets([]byte(text)), " "); !strings.Contains(found, "hush") {
			t.Errorf("in %q, found %q", text, found)
		}
	}
}

func TestSettingsAreLeftAlone(t *testing.T) {
	const text = `tolerations:
  - key: dedicated
    effect: NoSchedule
topologyKey: kubernetes.io/hostname
existingSecret: logins
tlsSecretName: console
automountServiceAccountToken: true
auth:
  username: admin
mode: "on"
version: "1.10"
image: registry.example.com:5000/app@sha256:0123
`
	if got, err := YAML([]byte(text)); err != nil || string(got) != text {
		t.Errorf("got %s, %v", got, err)
	}
}
