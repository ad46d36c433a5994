package iceberg

import "sync"

// recentBytes bounds the manifests that one warehouse remembers.
const recentBytes = 1 << 20

// recentManifests saves fetching a manifest that was just written or read. Manifests never change.
type recentManifests struct {
	lock    sync.Mutex
	encoded map[string][]byte
	bytes   int
}

func (r *recentManifests) get(url string) []byte {
	r.lock.Lock()
	defer r.lock.Unlock()
	return r.encoded[url]
}

func (r *recentManifests) add(url string, encoded []byte) {
	if cap(encoded) > recentBytes/4 {
		return
	}
	r.lock.Lock()
	defer r.lock.Unlock()
	if r.bytes += cap(encoded); r.encoded == nil || r.bytes > recentBytes {
		r.encoded, r.bytes = map[string][]byte{}, cap(encoded)
	}
	r.encoded[url] = encoded
}
