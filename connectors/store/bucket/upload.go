package bucket

import (
	"context"
	"errors"
	"time"

	"lakefeed/connectors/store"
)

const (
	// Parts start at S3's smallest size and double every partsPerSize, so that
	// the 10,000 which an upload may have hold 5 TB.
	firstPartBytes = 5 << 20
	partsPerSize   = 1000
	// The writer waits while more than one part, and more than sendingBytes, are under way.
	sendingBytes = 2 * firstPartBytes
	abortTimeout = 20 * time.Second
)

var errEnded = errors.New("the upload has ended")

// upload is a single put until it outgrows one part.
type upload struct {
	bucket *Bucket
	ctx    context.Context
	cancel context.CancelFunc
	key    string
	// start is nil until the first part is sent.
	start   *start
	filling []byte
	sending []*part
	tags    []string
	size    int64
	// partBytes is the least size of a part that the user asked for.
	partBytes int
	// err is kept, because an upload with a hole must never be completed.
	err error
}

// start is the request for the upload's id, which the parts wait for in the background.
type start struct {
	done chan struct{}
	id   string
	err  error
}

type part struct {
	data []byte
	sent chan struct{}
	tag  string
	err  error
}

// Create implements store.Store.
func (b *Bucket) Create(ctx context.Context, key string) (store.Upload, error) {
	u := &upload{bucket: b, key: key}
	u.ctx, u.cancel = context.WithCancel(ctx)
	return u, nil
}

// SetPartSize raises the size of parts. It must come before the first Write.
func (u *upload) SetPartSize(bytes int64) { u.partBytes = int(bytes) }

func (u *upload) parts() int { return len(u.tags) + len(u.sending) }

func (u *upload) Write(p []byte) (n int, err error) {
	for n < len(p) && u.err == nil {
		size := max(u.partBytes, firstPartBytes<<(u.parts()/partsPerSize))
		if len(u.filling) == size {
			u.send()
			u.err = u.makeRoom()
			continue
		}
		take := min(len(p)-n, size-len(u.filling))
		if need := len(u.filling) + take; need > cap(u.filling) {
			if u.start == nil {
				size = min(size, 2*need)
			}
			u.filling = append(make([]byte, 0, size), u.filling...)
		}
		u.filling = append(u.filling, p[n:n+take]...)
		n, u.size = n+take, u.size+int64(take)
	}
	return n, u.err
}

// send starts the part that was filled.
func (u *upload) send() {
	b, key := u.bucket, u.bucket.prefix+u.key
	if u.start == nil {
		u.start = &start{done: make(chan struct{})}
	}
	start, next, number := u.start, &part{data: u.filling, sent: make(chan struct{})}, u.parts()+1
	u.sending, u.filling = append(u.sending, next), nil
	go func() {
		defer close(next.sent)
		if number == 1 {
			// A start that was cut off would leave an upload whose id nobody knows.
			start.err = b.request(context.WithoutCancel(u.ctx), "write", u.key, 0, func(ctx context.Context) (err error) {
				start.id, err = b.service.StartUpload(ctx, key)
				return err
			})
			close(start.done)
		}
		<-start.done
		if next.err = start.err; next.err == nil {
			next.err = b.request(u.ctx, "write", u.key, len(next.data), func(ctx context.Context) (err error) {
				next.tag, err = b.service.PutPart(ctx, key, start.id, number, next.data)
				return err
			})
		}
	}()
}

// makeRoom collects the parts that have arrived, and takes one's buffer for the next.
func (u *upload) makeRoom() (err error) {
	for err == nil && len(u.sending) > 1 && (u.sending[0].arrived() || u.Buffered()-int64(cap(u.filling)) > sendingBytes) {
		u.filling, err = u.awaitOldest()
	}
	return err
}

func (p *part) arrived() bool {
	select {
	case <-p.sent:
		return true
	default:
		return false
	}
}

func (u *upload) awaitOldest() (buffer []byte, err error) {
	oldest := u.sending[0]
	<-oldest.sent
	u.sending[0] = nil
	u.sending, u.tags = u.sending[1:], append(u.tags, oldest.tag)
	return oldest.data[:0], oldest.err
}

func (u *upload) Buffered() int64 {
	size := cap(u.filling)
	for _, p := range u.sending {
		size += cap(p.data)
	}
	return int64(size)
}

func (u *upload) Commit() error {
	if u.err == nil && u.start == nil {
		u.err = u.bucket.Put(u.ctx, u.key, u.filling)
	} else if u.err == nil {
		u.err = u.complete()
	}
	err := u.err
	if err == nil {
		u.start = nil
	}
	u.Abort()
	return err
}

func (u *upload) complete() error {
	u.send()
	var err error
	for err == nil && len(u.sending) > 0 {
		_, err = u.awaitOldest()
	}
	if err != nil {
		return err
	}
	b, tries := u.bucket, 0
	err = b.request(u.ctx, "write", u.key, int(u.size/100), func(ctx context.Context) error {
		tries++
		return b.service.CompleteUpload(ctx, b.prefix+u.key, u.start.id, u.tags)
	})
	if reply, ok := errors.AsType[*Reply](err); ok && reply.Code == "NoSuchUpload" {
		// An earlier try may have succeeded.
		if object, unknown := b.Stat(u.ctx, u.key); tries > 1 && unknown == nil && object.Size == u.size {
			return nil
		}
	}
	return err
}

func (u *upload) Abort() {
	u.cancel()
	for len(u.sending) > 0 {
		_, _ = u.awaitOldest()
	}
	if b := u.bucket; u.start != nil && u.start.id != "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), abortTimeout)
		defer cancel()
		// If this fails too, the bucket's lifecycle rule must drop the parts.
		_ = b.request(ctx, "abort", u.key, 0, func(ctx context.Context) error { return b.service.AbortUpload(ctx, b.prefix+u.key, u.start.id) })
	}
	u.start, u.filling, u.err = nil, nil, errEnded
}
