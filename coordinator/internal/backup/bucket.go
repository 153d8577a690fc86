package backup

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

const (
	// partSize is what an upload holds in memory. S3's 10,000 parts then take 80 GiB, ten times etcd's limit.
	partSize     = 8 << 20
	requestTries = 3
	abortTimeout = 5 * time.Second
)

// Bucket is a Shelf in S3-compatible storage.
type Bucket struct {
	client    *minio.Client
	transport *http.Transport
	name      string
	// prefix is empty or ends in a slash.
	prefix string
}

// OpenBucket makes a client that uses the spec's credentials and no others. It sends nothing.
func OpenBucket(ctx context.Context, s3 spec.S3, files spec.Files) (*Bucket, error) {
	content, err := files.Read(ctx, s3.Credentials)
	if err != nil {
		return nil, err
	}
	key, err := spec.ParseS3Credentials(content)
	if err != nil {
		return nil, fmt.Errorf("%s %w", s3.Credentials.Path, err)
	}
	endpoint, err := url.Parse(s3.Endpoint)
	if err != nil {
		return nil, err
	}
	b := &Bucket{name: s3.Bucket, prefix: strings.TrimPrefix(s3.Prefix+"/", "/")}
	secure := endpoint.Scheme == "https"
	if b.transport, err = minio.DefaultTransport(secure); err != nil {
		return nil, err
	}
	if secure && !s3.CA.IsZero() {
		if b.transport.TLSClientConfig.RootCAs, err = rootsWith(ctx, s3.CA, files); err != nil {
			return nil, err
		}
	}
	b.client, err = minio.New(endpoint.Host, &minio.Options{
		Creds:  credentials.NewStaticV4(key.AccessKeyID, key.SecretAccessKey, ""),
		Secure: secure, Region: s3.Region, Transport: b.transport, MaxRetries: requestTries,
	})
	if err != nil {
		return nil, fmt.Errorf("backup.s3.endpoint: %w", err)
	}
	return b, nil
}

func rootsWith(ctx context.Context, ca spec.LocalFile, files spec.Files) (*x509.CertPool, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	certificates, err := files.Read(ctx, ca)
	roots.AppendCertsFromPEM(certificates)
	return roots, err
}

// Close ends the bucket's idle connections.
func (b *Bucket) Close() { b.transport.CloseIdleConnections() }

// Put implements Shelf. The service checks each part's MD5, and shows the object only once all are there.
func (b *Bucket) Put(ctx context.Context, name string, write func(io.Writer) error) (int64, error) {
	reader, writer := io.Pipe()
	written := make(chan error, 1)
	go func() {
		err := write(writer)
		written <- err
		if err != nil {
			// The client takes an EOF of either kind for the end of the object, and would complete it.
			err = errors.New("the snapshot is not whole")
		}
		writer.CloseWithError(err)
	}()
	sent, err := b.client.PutObject(ctx, b.name, b.prefix+name, reader, -1,
		minio.PutObjectOptions{PartSize: partSize, SendContentMd5: true, ContentType: "application/octet-stream"})
	var cause error
	select {
	case cause = <-written:
	default:
		reader.Close()
		<-written
	}
	if err != nil {
		// The client's own attempt at this fails when ctx has ended.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
		defer cancel()
		_ = b.client.RemoveIncompleteUpload(ctx, b.name, b.prefix+name) // parts that stay are in no listing
		if cause != nil {
			return 0, cause
		}
		return 0, explained(err)
	}
	return sent.Size, b.confirm(ctx, name, sent.Size)
}

func (b *Bucket) confirm(ctx context.Context, name string, size int64) error {
	sizes, err := b.Sizes(ctx, name)
	if err == nil && sizes[name] != size {
		err = errors.Join(fmt.Errorf("%d bytes were sent, and the bucket lists %d", size, sizes[name]), b.Delete(ctx, name))
	}
	return err
}

// Open implements Shelf.
func (b *Bucket) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	body, _, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.name, b.prefix+name, minio.GetObjectOptions{})
	return body, explained(err)
}

// Sizes implements Shelf.
func (b *Bucket) Sizes(ctx context.Context, prefix string) (map[string]int64, error) {
	sizes := map[string]int64{}
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.prefix + prefix, Recursive: true}) {
		if object.Err != nil {
			return nil, explained(object.Err)
		}
		sizes[strings.TrimPrefix(object.Key, b.prefix)] = object.Size
	}
	return sizes, ctx.Err()
}

// Delete implements Shelf.
func (b *Bucket) Delete(ctx context.Context, name string) error {
	return explained(b.client.RemoveObject(ctx, b.name, b.prefix+name, minio.RemoveObjectOptions{}))
}

// Location implements Shelf.
func (b *Bucket) Location(name string) string { return "s3://" + b.name + "/" + b.prefix + name }

// explained adds the key of the cluster file that mends a failure.
func explained(err error) error {
	if errors.As(err, new(x509.UnknownAuthorityError)) {
		return fmt.Errorf("%w; name the endpoint's CA in backup.s3.caFile", err)
	}
	switch code := minio.ToErrorResponse(err).Code; code {
	case minio.NoSuchKey:
		return fs.ErrNotExist
	case minio.NoSuchBucket:
		return fmt.Errorf("%s: create the bucket, or correct backup.s3.bucket", code)
	case minio.InvalidAccessKeyID, minio.SignatureDoesNotMatch, minio.AccessDenied:
		return fmt.Errorf("%s: backup.s3.credentialsFile needs a key that may list, read, write and delete in the bucket", code)
	}
	return err
}
