package iceberg

import "sync"

// manifestCacheBytes bounds the manifests that one warehouse remembers.
const manifestCacheBytes = 1 << 20

// manifestCache saves fetching a manifest that was just written or read. Manifests never change.
type manifestCache struct {
	lock sync.Mutex
	// encoded holds manifests by their URLs.
	encoded map[string][]byte
	bytes   int
}

// get returns nil for a manifest that it does not have.
func (c *manifestCache) get(url string) []byte {
	c.lock.Lock()
	defer c.lock.Unlock()
	return c.encoded[url]
}

// add remembers a small manifest. A cache that is full starts again empty.
func (c *manifestCache) add(url string, encoded []byte) {
	if cap(encoded) > manifestCacheBytes/4 {
		return
	}
	c.lock.Lock()
	defer c.lock.Unlock()
	if c.encoded == nil || c.bytes+cap(encoded) > manifestCacheBytes {
		c.encoded = map[string][]byte{}
		c.bytes = 0
	}
	c.encoded[url] = encoded
	c.bytes += cap(encoded)
}
