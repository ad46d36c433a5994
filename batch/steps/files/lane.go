package files

import (
	"fmt"
	"path"

	"lakefeed/batch/flow"
	"lakefeed/batch/steps/internal/encode"
	"lakefeed/connectors/store"
)

// laneDigits is the length of the lane's number, in hexadecimal, at the end of an object name's random part.
const laneDigits = 2

// lane is a goroutine that writes a series of objects. Its last object stays unpublished until the sink commits.
type lane struct {
	sink   *sink
	number int
	// key, upload and file are those of the open object. upload is nil if there is none.
	key    string
	upload store.Upload
	file   encode.File
	// keys are the objects that may exist in the store.
	keys []string
	// bytes is the total size of the lane's objects.
	bytes int64
}

// run writes groups until the sink has no more.
func (l *lane) run() error {
	for {
		group, more, err := flow.Receive(l.sink.writingCtx, l.sink.groups)
		if err != nil {
			return err
		}
		if !more {
			break
		}
		if err := l.write(group); err != nil {
			return err
		}
	}
	if l.file == nil {
		return nil
	}
	return l.wrap(l.file.Close())
}

// write adds a group to the open object. Whenever the object is full, write publishes it and starts the next.
func (l *lane) write(group []*flow.Chunk) (err error) {
	for {
		if l.upload == nil {
			if err := l.start(); err != nil || l.file == nil {
				return l.wrap(err)
			}
		}
		group, err = l.file.Write(group, l.sink.maxBytes)
		if err != nil || len(group) == 0 {
			return l.wrap(err)
		}
		if err := l.file.Close(); err != nil {
			return l.wrap(err)
		}
		if err := l.publish(); err != nil {
			return err
		}
	}
}

// start opens the next object. It leaves file nil if the format cannot write one without columns.
func (l *lane) start() error {
	s := l.sink
	l.key = s.object
	if !s.exactName {
		l.key = fmt.Sprintf("%s%s%0*x", s.namePrefix(), s.id, laneDigits, l.number)
		if len(l.keys) > 0 {
			l.key += fmt.Sprintf("_%d", len(l.keys))
		}
		l.key += s.suffix
	}
	upload, err := s.store.Create(s.ctx, l.key)
	if err != nil {
		return err
	}
	l.upload = upload
	if inParts, ok := upload.(interface{ SetPartSize(bytes int64) }); ok && s.partBytes > 0 {
		inParts.SetPartSize(s.partBytes)
	}
	l.file, err = s.NewFile(l, path.Base(l.key))
	if err == nil && l.file == nil {
		upload.Abort()
		l.upload = nil
	}
	return err
}

// Write is the io.Writer of the lane's file. It counts the bytes and passes them to the upload.
func (l *lane) Write(p []byte) (int, error) {
	l.bytes += int64(len(p))
	return l.upload.Write(p)
}

func (l *lane) publish() error {
	if l.upload == nil {
		return nil
	}
	// The key is noted first, because a commit that fails may have landed all the same.
	l.keys = append(l.keys, l.key)
	if err := l.upload.Commit(); err != nil {
		return l.wrap(err)
	}
	l.upload, l.file = nil, nil
	return nil
}

func (l *lane) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("writing %s: %w", l.sink.store.URL(l.key), err)
}
