package spec

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
)

func TestBackupKeys(t *testing.T) {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	for name, text := range map[string]string{"keys": "aws_access_key_id=id\r\naws_secret_access_key = hush#hush\r\n", "bare": "id hush#hush\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	recipients := "recipients: [" + identity.Recipient().String() + "], "
	s3 := "s3: {endpoint: 'https://s3.example.com/', bucket: furrow, prefix: /a/b/, credentialsFile: keys}"
	load := func(oldNew ...string) (File, error) {
		block := strings.NewReplacer(oldNew...).Replace("\nbackup: {" + recipients + "every: 6h, " + s3 + "}\n")
		return Parse("cluster.yaml", []byte(mustRead(t, "../../../manifests/examples/ha.yaml")+block), dir)
	}

	file, err := load()
	if err != nil {
		t.Fatal(err)
	}
	got := file.Spec.Backup
	key, err := ParseS3Credentials(file.Contents[got.S3.Credentials.SHA256])
	if got.S3.Endpoint != "https://s3.example.com" || got.S3.Prefix != "a/b" || got.Kept() != 28 || key != (S3Credentials{"id", "hush#hush"}) {
		t.Errorf("got %+v and %+v (%v)", got, key, err)
	}
	if strings.Contains(mustJSON(t, file), "hush") {
		t.Error("the spec holds the secret")
	}

	for want, change := range map[string][]string{
		"backup.every: needs backup.s3":       {s3, ""},
		"backup.recipients: is missing":       {recipients, ""},
		"is a secret key":                     {identity.Recipient().String(), identity.String()},
		"is not an age public key":            {"age1", "age2"},
		"backup.s3.bucket: is missing":        {"bucket: furrow, ", ""},
		"holds no S3 key":                     {"File: keys", "File: bare"},
		"holds a login":                       {"https://", "https://id:hush@"},
		"has a path":                          {".com/", ".com/furrow"},
		"is not the URL of an S3 service":     {"https://", ""},
		`backup.s3.prefix: "a/../b" is not v`: {"/a/b/", "a/../b"},
	} {
		_, err := load(change...)
		if problems := problemsOf(t, err); len(problems) != 1 || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), "hush") || strings.Contains(err.Error(), "AGE-SECRET") {
			t.Errorf("got %v, want one problem with %q, and no secret", err, want)
		}
	}
}
