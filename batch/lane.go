package batch

import (
	"fmt"
	"path"

	"lakefeed/connectors/store"
)

// lane writes one series of objects. Its last stays unpublished until the job is done.
type lane struct {
	sink   *objectSink
	number int
	key    string
	upload store.Upload
	file   file
	// keys are the objects that may exist.
	keys  []string
	bytes int64
}

func (l *lane) run() error {
	for {
		group, more, err := receive(l.sink.failed, l.sink.groups)
		switch {
		case more:
			err = l.write(group)
		case err == nil && l.file != nil:
			return l.blame(l.file.close())
		default:
			return err
		}
		if err != nil {
			return err
		}
	}
}

func (l *lane) write(group []*chunk) (err error) {
	for {
		if l.upload == nil {
			if err := l.start(); err != nil || l.file == nil {
				return l.blame(err)
			}
		}
		if group, err = l.file.write(group, l.sink.maxBytes); err != nil || len(group) == 0 {
			return l.blame(err)
		}
		if err := l.file.close(); err != nil {
			return l.blame(err)
		}
		if err := l.publish(); err != nil {
			return err
		}
	}
}

func (l *lane) start() error {
	s := l.sink
	l.key = s.object
	if !s.exact {
		l.key = fmt.Sprintf("%s%s%0*x", s.stem(), s.id, laneDigits, l.number)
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
	if l.file, err = s.newFile(l, path.Base(l.key)); err == nil && l.file == nil {
		upload.Abort()
		l.upload = nil
	}
	return err
}

// Write counts the bytes on their way to the store.
func (l *lane) Write(p []byte) (int, error) {
	l.bytes += int64(len(p))
	return l.upload.Write(p)
}

func (l *lane) publish() error {
	if l.upload == nil {
		return nil
	}
	// A commit that fails may have landed all the same.
	l.keys = append(l.keys, l.key)
	if err := l.upload.Commit(); err != nil {
		return l.blame(err)
	}
	l.upload, l.file = nil, nil
	return nil
}

func (l *lane) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("writing %s: %w", l.sink.store.URL(l.key), err)
}
