package spec

import (
	"cmp"
	"errors"
	"io"
	"net/url"
	"slices"
	"strings"
	"time"

	"filippo.io/age"
	"gopkg.in/ini.v1"
)

// Backup says where etcd snapshots go, who can open them, and how often one is taken.
type Backup struct {
	// Recipients are age public keys.
	Recipients []string `json:"recipients,omitempty"`
	// Every is zero when there is no schedule.
	Every Duration `json:"every,omitzero"`
	// Keep is zero when the file does not say.
	Keep int `json:"keep,omitempty"`
	S3   S3  `json:"s3,omitzero"`
}

// S3 is a place in S3-compatible storage.
type S3 struct {
	Endpoint string `json:"endpoint"`
	Bucket   string `json:"bucket"`
	// Prefix has no slash at either end.
	Prefix      string    `json:"prefix,omitempty"`
	Region      string    `json:"region,omitempty"`
	Credentials LocalFile `json:"credentialsFile,omitzero"`
	CA          LocalFile `json:"caFile,omitzero"`
}

// IsZero reports whether no storage is named.
func (s S3) IsZero() bool { return s == S3{} }

// Kept is how many snapshots stay in the bucket.
func (b Backup) Kept() int {
	const standard = 28
	return cmp.Or(b.Keep, standard)
}

// S3Credentials are the contents of backup.s3.credentialsFile.
type S3Credentials struct{ AccessKeyID, SecretAccessKey string }

// ParseS3Credentials reads AWS's credentials format: the default profile, or keys under no heading. Its
// errors never quote the file.
func ParseS3Credentials(content []byte) (S3Credentials, error) {
	if file, err := ini.LoadSources(ini.LoadOptions{Insensitive: true, SpaceBeforeInlineComment: true}, content); err == nil {
		profile := file.Section("default")
		c := S3Credentials{profile.Key("aws_access_key_id").String(), profile.Key("aws_secret_access_key").String()}
		if c.AccessKeyID != "" && c.SecretAccessKey != "" {
			return c, nil
		}
	}
	return S3Credentials{}, errors.New("holds no S3 key; write the two lines aws_access_key_id = ID and aws_secret_access_key = SECRET")
}

func backupKeys() key {
	credentials := func(content []byte) error {
		_, err := ParseS3Credentials(content)
		return err
	}
	return block("backup", "Encrypted etcd snapshots.",
		list("recipients", "The age public keys that can open a snapshot. Keep their secret keys outside the cluster.", key{scalar: ageRecipient()}),
		value("every", duration(10*time.Second), "The time between the snapshots that the cluster takes by itself. When unset, it takes none."),
		value("keep", integer(1, 10000), "How many of this cluster's snapshots stay in the bucket. The default is 28."),
		block("s3", "S3-compatible storage for the snapshots.",
			value("endpoint", s3Endpoint(), "The service's URL, without the bucket."),
			value("bucket", matching(`[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]`, "the bucket's name alone: 3 to 63 lower-case letters, digits, dots and dashes"),
				"A bucket that exists."),
			value("prefix", s3Prefix(), "A folder in the bucket."),
			value("region", matching(`[A-Za-z0-9_-]+`, "a region's name, such as eu-west-1"), "The bucket's region. When unset, the service is asked."),
			checkedFile("credentialsFile", "A file with aws_access_key_id and aws_secret_access_key, as in ~/.aws/credentials.", credentials),
			checkedFile("caFile", "PEM certificates to trust for the endpoint, besides the system's.", checkCertificates)))
}

// ageRecipient never quotes its text, which may be the secret key by mistake.
func ageRecipient() *scalar {
	return textual(func(text string) (any, error) {
		if strings.Contains(strings.ToUpper(text), "AGE-SECRET-KEY-") {
			return nil, errors.New("is a secret key, which must stay out of the cluster; write the public key that `age-keygen -y FILE` prints")
		}
		if recipients, err := age.ParseRecipients(strings.NewReader(text)); err != nil || len(recipients) != 1 {
			return nil, errors.New("is not an age public key; write one that starts with age1, as age-keygen prints it")
		}
		return text, nil
	})
}

func s3Endpoint() *scalar {
	return textual(func(text string) (any, error) {
		u, err := url.Parse(text)
		switch {
		case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
			return nil, errors.New("is not the URL of an S3 service; write one such as https://s3.example.com")
		case u.User != nil:
			return nil, errors.New("holds a login; move it to backup.s3.credentialsFile")
		case strings.Trim(u.Path, "/") != "" || u.RawQuery != "":
			return nil, errors.New("has a path; write the scheme, host and port only, and the rest as bucket and prefix")
		}
		return u.Scheme + "://" + u.Host, nil
	})
}

func s3Prefix() *scalar {
	const part = `[A-Za-z0-9_-][A-Za-z0-9._-]*`
	folders := matching(part+`(?:/`+part+`)*`, "folder names of letters, digits, dots, dashes and underscores, with one slash between them")
	return textual(func(text string) (any, error) { return folders.parse(strings.Trim(text, "/")) })
}

func (r *reader) checkBackup(b Backup) {
	if !r.sound("backup.recipients", "backup.s3.endpoint", "backup.s3.bucket", "backup.s3.credentialsFile") {
		return
	}
	if b.S3.IsZero() {
		if b.Every != 0 {
			r.fail("backup.every", "needs backup.s3, since a snapshot that stays in the cluster is lost with it; "+
				"for files, run `furrow snapshot NAME --to DIRECTORY --keep N` on a timer")
		} else if b.Keep != 0 {
			r.note("backup.keep", "has no effect without backup.s3")
		}
		return
	}
	for _, needed := range [][2]string{{"endpoint", b.S3.Endpoint}, {"bucket", b.S3.Bucket}, {"credentialsFile", b.S3.Credentials.Path}} {
		if needed[1] == "" {
			r.fail("backup.s3."+needed[0], "is missing; add it, or remove backup.s3")
		}
	}
	if len(b.Recipients) == 0 {
		r.fail("backup.recipients", "is missing, and snapshots are always encrypted; run `age-keygen -o FILE` and list the public key that it prints")
	} else if _, err := b.Encryption(); err != nil && !slices.Contains(b.Recipients, "") {
		r.fail("backup.recipients", "cannot be used together; list only post-quantum keys (age1pq), or none")
	}
}

// Encryption returns the recipients in age's form. It is empty when the file lists none.
func (b Backup) Encryption() ([]age.Recipient, error) {
	if len(b.Recipients) == 0 {
		return nil, nil
	}
	recipients, err := age.ParseRecipients(strings.NewReader(strings.Join(b.Recipients, "\n")))
	if err == nil {
		_, err = age.Encrypt(io.Discard, recipients...)
	}
	return recipients, err
}
