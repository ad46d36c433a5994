package bucket

import (
	"context"
	"errors"
	"time"

	"lakefeed/connectors/store"
)

const (
	// Parts start at S3's smallest size and double after every partsPerSize parts, so that
	// the 10,000 which an upload may have hold 5 TB.
	firstPartBytes = 5 << 20
	partsPerSize   = 1000
	// Write blocks while several parts are under way and together hold more than maxSendingBytes.
	// That allows up to 150 MB a second to a store whose requests take 200 ms.
	maxSendingBytes = 6 * firstPartBytes
	abortTimeout    = 20 * time.Second
)

var errUploadEnded = errors.New("the upload has ended")

// upload is a single put until it outgrows one part, and a multipart upload from then on.
type upload struct {
	bucket *Bucket
	ctx    context.Context
	cancel context.CancelFunc
	key    string
	// minPartBytes is the least size of a part that the user asked for.
	minPartBytes int

	// multipart is nil until the first part is sent.
	multipart *multipart
	// filling is the part that Write appends to.
	filling []byte
	// sending are the parts under way, oldest first, and tags are the ETags of all the parts before them.
	sending []*part
	tags    []string
	// size counts the bytes written.
	size int64
	// err is the first failure. It is kept, because an upload with a hole must never be completed.
	err error
}

// multipart is the result of the request that starts a multipart upload. It is set when started is closed.
type multipart struct {
	started chan struct{}
	id      string
	err     error
}

// part is sent in the background. Its tag and err are set when sent is closed.
type part struct {
	number int
	data   []byte
	sent   chan struct{}
	tag    string
	err    error
}

// Create implements store.Store.
func (b *Bucket) Create(ctx context.Context, key string) (store.Upload, error) {
	ctx, cancel := context.WithCancel(ctx)
	return &upload{bucket: b, key: key, ctx: ctx, cancel: cancel}, nil
}

// SetPartSize raises the size of parts. It must come before the first Write.
func (u *upload) SetPartSize(bytes int64) { u.minPartBytes = int(bytes) }

func (u *upload) partCount() int { return len(u.tags) + len(u.sending) }

func (u *upload) Write(p []byte) (int, error) {
	written := 0
	for written < len(p) && u.err == nil {
		partBytes := max(u.minPartBytes, firstPartBytes<<(u.partCount()/partsPerSize))
		if len(u.filling) == partBytes {
			u.sendPart()
			u.err = u.makeRoom()
			continue
		}
		n := min(len(p)-written, partBytes-len(u.filling))
		u.grow(n, partBytes)
		u.filling = append(u.filling, p[written:written+n]...)
		written += n
		u.size += int64(n)
	}
	return written, u.err
}

// grow makes room for n more bytes. The first part grows by doubling, so that a small object takes little memory.
func (u *upload) grow(n, partBytes int) {
	needed := len(u.filling) + n
	if needed <= cap(u.filling) {
		return
	}
	capacity := partBytes
	if u.multipart == nil {
		capacity = min(partBytes, 2*needed)
	}
	u.filling = append(make([]byte, 0, capacity), u.filling...)
}

// sendPart sends the part that was being filled, in the background.
func (u *upload) sendPart() {
	if u.multipart == nil {
		u.multipart = &multipart{started: make(chan struct{})}
		go u.startMultipart(u.multipart)
	}
	next := &part{number: u.partCount() + 1, data: u.filling, sent: make(chan struct{})}
	u.sending = append(u.sending, next)
	u.filling = nil
	go u.putPart(u.multipart, next)
}

func (u *upload) startMultipart(m *multipart) {
	defer close(m.started)
	b := u.bucket
	// A request that was cancelled could leave an upload whose id nobody knows, and so nobody can abort.
	m.err = b.request(context.WithoutCancel(u.ctx), "write", u.key, 0, func(ctx context.Context) (err error) {
		m.id, err = b.service.StartUpload(ctx, b.prefix+u.key)
		return err
	})
}

func (u *upload) putPart(m *multipart, p *part) {
	defer close(p.sent)
	<-m.started
	if m.err != nil {
		p.err = m.err
		return
	}
	b := u.bucket
	p.err = b.request(u.ctx, "write", u.key, len(p.data), func(ctx context.Context) (err error) {
		p.tag, err = b.service.PutPart(ctx, b.prefix+u.key, m.id, p.number, p.data)
		return err
	})
}

// makeRoom collects the parts that are sent, waits while too many are not, and reuses a buffer for the next part.
func (u *upload) makeRoom() error {
	for len(u.sending) > 1 && (u.sending[0].isSent() || u.sendingBytes() > maxSendingBytes) {
		oldest := u.awaitOldest()
		if oldest.err != nil {
			return oldest.err
		}
		u.filling = oldest.data[:0]
	}
	return nil
}

func (p *part) isSent() bool {
	select {
	case <-p.sent:
		return true
	default:
		return false
	}
}

func (u *upload) awaitOldest() *part {
	oldest := u.sending[0]
	<-oldest.sent
	u.sending[0] = nil
	u.sending = u.sending[1:]
	u.tags = append(u.tags, oldest.tag)
	return oldest
}

func (u *upload) sendingBytes() int {
	total := 0
	for _, p := range u.sending {
		total += cap(p.data)
	}
	return total
}

func (u *upload) Buffered() int64 { return int64(cap(u.filling) + u.sendingBytes()) }

func (u *upload) Commit() error {
	defer u.Abort()
	if u.err != nil {
		return u.err
	}
	if u.multipart == nil {
		return u.bucket.Put(u.ctx, u.key, u.filling)
	}
	if err := u.completeMultipart(); err != nil {
		return err
	}
	u.multipart = nil // there is nothing left to abort
	return nil
}

func (u *upload) completeMultipart() error {
	u.sendPart()
	for len(u.sending) > 0 {
		if err := u.awaitOldest().err; err != nil {
			return err
		}
	}
	// The server gets as much time to join the parts as sending a hundredth of their bytes would get.
	equivalentBytes := int(u.size / 100)
	b := u.bucket
	attempts := 0
	err := b.request(u.ctx, "write", u.key, equivalentBytes, func(ctx context.Context) error {
		attempts++
		return b.service.CompleteUpload(ctx, b.prefix+u.key, u.multipart.id, u.tags)
	})
	if attempts > 1 && replyOf(err).Code == noSuchUpload {
		// An earlier attempt may have succeeded, and its reply been lost.
		if object, err := b.Stat(u.ctx, u.key); err == nil && object.Size == u.size {
			return nil
		}
	}
	return err
}

func (u *upload) Abort() {
	u.cancel()
	for len(u.sending) > 0 {
		u.awaitOldest()
	}
	if u.multipart != nil && u.multipart.id != "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), abortTimeout)
		defer cancel()
		// If this fails too, the bucket's lifecycle rule must drop the parts.
		_ = u.bucket.abortUpload(ctx, u.key, u.multipart.id)
	}
	u.multipart = nil
	u.filling = nil
	u.err = errUploadEnded
}
