package bundle_test

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"strings"
	"testing"

	talossecrets "github.com/siderolabs/talos/pkg/machinery/config/generate/secrets"
	"go.yaml.in/yaml/v3"

	"filippo.io/age"

	"github.com/furrow-dev/furrow/coordinator/internal/bundle"
	"github.com/furrow-dev/furrow/coordinator/internal/pki"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

func TestSecretsAreRedactedEverywhere(t *testing.T) {
	state, secrets := newState(t, strangerMAC), newSecrets(t)
	var talos talossecrets.Bundle
	must(0, yaml.Unmarshal(secrets.Talos, &talos))(t)
	encode := base64.StdEncoding.EncodeToString
	secondLine := func(pem []byte) string { return strings.Split(string(pem), "\n")[1] }
	stranger := must(pki.NewAuthority("another"))(t).KeyPEM

	// Each leak is a text, and the part of it that must not survive.
	leaks := map[string]string{
		string(stranger):                           secondLine(stranger),
		encode(stranger):                           encode(stranger)[60:100],
		"Authorization: Bearer abcdefgh12345678":   "abcdefgh12345678",
		"https://user:hunter2@registry.invalid/":   "hunter2",
		"eyJhbGciOiJub25lIn0.eyJzdWIiOiJ4In0.c2ln": "eyJzdWIiOiJ4In0",
	}
	for _, secret := range []string{
		talos.Cluster.Secret, talos.Secrets.BootstrapToken, talos.Secrets.BootstrapToken[7:], talos.Secrets.SecretboxEncryptionSecret,
		talos.TrustdInfo.Token, secondLine(talos.Certs.OS.Key), secondLine(talos.Certs.K8s.Key), secondLine(talos.Certs.Etcd.Key),
		secondLine(talos.Certs.K8sAggregator.Key), secondLine(talos.Certs.K8sServiceAccount.Key), secondLine(secrets.Authority.KeyPEM),
		encode(secrets.GossipKey), hex.EncodeToString(secrets.GossipKey), encode(secrets.AgentsKey(state.Record)),
		"s3cr3ts3cr3ts3cr3ts3cr3t", `pa"ss<w0rd>`, "flag-secret-1", "flag-secret-2", "variable-secret",
	} {
		leaks[secret] = secret
	}
	for _, before := range []string{"a", "ab", "abc"} {
		blob := encode([]byte(before + talos.TrustdInfo.Token + " and more"))
		leaks[blob] = blob[8:28]
	}
	all := ""
	for leak := range leaks {
		all += "said: " + leak + "; "
	}

	state.Snapshot.Kubernetes.Error, state.Report.Findings[0].Summary = all, all
	archive := written(t, bundle.Contents{State: state, Logs: []bundle.Log{{Name: "a.log", Text: all}}, Missing: []string{all}}, secrets)
	saved := must(bundle.Read(bytes.NewReader(archive)))(t)
	members := unpack(t, archive)
	for place, text := range map[string]string{
		"the Snapshot": saved.State.Snapshot.Kubernetes.Error, "the manifest": saved.Manifest.Missing[0],
		"the timeline": members["timeline.txt"], "the log": members["logs/a.log"],
	} {
		if kept := strings.Count(text, "said: "); kept != len(leaks) {
			t.Errorf("%s keeps the words around %d of %d secrets", place, kept, len(leaks))
		}
		for _, secret := range leaks {
			if strings.Contains(text, secret) {
				t.Errorf("%s holds %q", place, secret)
			}
		}
	}
}

func TestOrdinaryTextIsLeftAlone(t *testing.T) {
	const text = "pull https://192.0.2.1:9472/v2/agent@sha256:4f53cda18c2baa0c0354bb5f9a3ecbe5 for demo-single: the bearer token expired\n"
	contents := bundle.Contents{State: newState(t), Logs: []bundle.Log{{Name: "a.log", Text: text}}}
	members := unpack(t, written(t, contents, newSecrets(t)))
	if members["logs/a.log"] != text || strings.Contains(members["state.json"], "redacted") {
		t.Errorf("something was redacted from:\n%s%s", members["logs/a.log"], members["state.json"])
	}
}

func TestTheClusterFilesSecretsAreRedacted(t *testing.T) {
	state, secrets := newState(t), newSecrets(t)
	s := &state.Record.Spec
	s.Network.Proxy.HTTP = "http://user:proxy-secret@proxy.example.com"
	s.Talos.Patches = []spec.Patch{{Patch: `{"machine":{"env":{"API_TOKEN":"patch-secret","PASSWORD":"t1ny","TZ":"Europe/Oslo"}}}`}}
	login := spec.LocalFile{Path: "/s3-login", SHA256: strings.Repeat("3", 64)}
	s.Backup.S3 = spec.S3{Endpoint: "https://s3.example.com", Bucket: "snapshots", Credentials: login}
	s.Backup.Recipients = []string{must(age.GenerateX25519Identity())(t).Recipient().String()}
	secrets.Files = spec.Contents{
		"password": []byte("file-secret\n"), "values": []byte("image: example.com/app:1\ndb:\n  password: values-secret\n"),
		login.SHA256: []byte("[default]\naws_access_key_id = id-secret\naws_secret_access_key = s3-key-secret\n"),
	}
	log := bundle.Log{Name: "a.log", Text: "proxy-secret patch-secret file-secret values-secret id-secret s3-key-secret example.com/app:1\n"}
	archive := written(t, bundle.Contents{State: state, Logs: []bundle.Log{log}}, secrets)
	must(bundle.Read(bytes.NewReader(archive)))(t)
	members := unpack(t, archive)
	if got, want := members["logs/a.log"], strings.Repeat("[redacted] ", 6)+"example.com/app:1\n"; got != want {
		t.Errorf("got the log %q, want %q", got, want)
	}
	for text, want := range map[string]bool{"proxy-secret": false, "patch-secret": false, "t1ny": false, "Europe/Oslo": true} {
		if strings.Contains(members["state.json"], text) != want {
			t.Errorf("the state holds %q: %t", text, !want)
		}
	}
}
