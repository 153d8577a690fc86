package backup

import (
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// seaweed runs SeaweedFS on loopback until the test ends, and returns its S3 endpoint.
func seaweed(t *testing.T) string {
	t.Helper()
	program, err := exec.LookPath("weed")
	if err != nil {
		program, err = exec.LookPath(filepath.Join(must(os.UserCacheDir()), "furrow", "tools", "bin", "weed"))
	}
	if err != nil || testing.Short() {
		t.Skip("SeaweedFS is missing (e2e/tools.sh installs it), or -short is set")
	}
	dir := t.TempDir()
	users := `{"identities": [{"name": "test", "credentials": [{"accessKey": "id", "secretKey": "right"}], "actions": ["Admin"]}]}`
	if err := os.WriteFile(filepath.Join(dir, "s3.json"), []byte(users), 0o600); err != nil {
		t.Fatal(err)
	}
	args := []string{
		"server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.peers=none", "-master.telemetry=false", "-master.volumeSizeLimitMB=128",
		"-volume.max=20", "-volume.minFreeSpace=0", "-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock",
	}
	var held []net.Listener
	for _, flag := range []string{"s3.port", "s3.port.grpc", "master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc"} {
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		_, port, _ := net.SplitHostPort(listener.Addr().String())
		held, args = append(held, listener), append(args, fmt.Sprintf("-%s=%s", flag, port))
	}
	for _, listener := range held {
		listener.Close()
	}
	server := exec.CommandContext(t.Context(), program, args...)
	var log strings.Builder
	server.Dir, server.Stderr, server.Env = dir, &log, []string{"TMPDIR=" + dir}
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if _ = server.Wait(); t.Failed() { // the test's end has killed it
			t.Logf("SeaweedFS said:\n%s", &log)
		}
	})
	return "http://" + held[0].Addr().String()
}

func TestBucket(t *testing.T) {
	endpoint := seaweed(t)
	front := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(must(url.Parse(endpoint))))
	defer front.Close()
	files := spec.Contents{
		"right": []byte("[default]\naws_access_key_id = id\naws_secret_access_key = right\n"),
		"wrong": []byte("AWS_ACCESS_KEY_ID=id\nAWS_SECRET_ACCESS_KEY=mistyped\n"),
		"ca":    pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}),
	}
	open := func(change func(*spec.S3)) *Bucket {
		s3 := spec.S3{Endpoint: endpoint, Bucket: "furrow", Prefix: "a/b", Credentials: spec.LocalFile{SHA256: "right"}}
		change(&s3)
		bucket := must(OpenBucket(t.Context(), s3, files))
		t.Cleanup(bucket.Close)
		return bucket
	}
	bucket := open(func(*spec.S3) {})
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(200 * time.Millisecond) {
		if err := bucket.client.MakeBucket(t.Context(), "furrow", minio.MakeBucketOptions{}); err == nil {
			break
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
	testShelf(t, bucket)
	for upload := range bucket.client.ListIncompleteUploads(t.Context(), "furrow", "", true) {
		t.Errorf("an upload was left: %+v", upload)
	}

	overTLS := open(func(s *spec.S3) { s.Endpoint, s.Prefix, s.CA.SHA256 = front.URL, "a", "ca" })
	must(overTLS.Put(t.Context(), contentsAt(time.Now()).Name(), sending([]byte("x"))))
	if listed := must(List(t.Context(), overTLS, "demo")); len(listed) != 1 {
		t.Errorf("listed %+v, want one: the rest are in another folder", listed)
	}
	closed := httptest.NewServer(http.NotFoundHandler())
	closed.Close()
	for want, change := range map[string]func(*spec.S3){
		"backup.s3.credentialsFile": func(s *spec.S3) { s.Credentials.SHA256 = "wrong" },
		"backup.s3.bucket":          func(s *spec.S3) { s.Bucket = "absent" },
		"backup.s3.caFile":          func(s *spec.S3) { s.Endpoint = front.URL },
		"connection refused":        func(s *spec.S3) { s.Endpoint = closed.URL },
	} {
		if _, err := List(t.Context(), open(change), "demo"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
