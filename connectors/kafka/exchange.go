package kafka

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"time"

	"github.com/segmentio/kafka-go/protocol"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// silenceTimeout limits the wait for the next byte, not for the whole response, so that a slow link still works.
	silenceTimeout  = 20 * time.Second
	maxResponseSize = 1 << 30
	// One id serves all requests, because a connection carries one at a time and is closed after any failure.
	correlationID = 0x6c616b65

	// kafka-go lowers the versions in a connection's table to what it can encode. The broker's own are kept in the
	// same table, under keys shifted by this much.
	brokerVersions protocol.ApiKey = 1000
)

var errTooOld = errors.New("the broker is too old: Kafka 2.0 or later is needed")

// exchange carries a kmsg request over a connection of kafka-go's transport.
type exchange struct {
	ctx      context.Context
	request  kmsg.Request
	buffers  *bufferPool
	versions map[protocol.ApiKey]int16
}

type answer struct {
	response kmsg.Response
	buffer   *buffer
}

func (a *answer) ApiKey() protocol.ApiKey   { return protocol.ApiKey(a.response.Key()) }
func (e *exchange) ApiKey() protocol.ApiKey { return protocol.ApiKey(e.request.Key()) }

// Required is called just before RawExchange, with the table of the chosen connection.
func (e *exchange) Required(versions map[protocol.ApiKey]int16) bool {
	e.versions = versions
	return true
}

func (e *exchange) RawExchange(rw io.ReadWriter) (protocol.Message, error) {
	conn := rw.(*protocol.Conn)
	stop := context.AfterFunc(e.ctx, func() { _ = conn.Close() })
	result, err := e.run(conn)
	if !stop() {
		return nil, e.ctx.Err()
	}
	return result, err
}

func (e *exchange) run(conn *protocol.Conn) (*answer, error) {
	if _, known := e.versions[brokerVersions+protocol.ApiVersions]; !known {
		response, _, err := call(conn, kmsg.NewPtrApiVersionsRequest(), e.buffers)
		if err != nil {
			return nil, err
		}
		offer := response.(*kmsg.ApiVersionsResponse)
		if offer.ErrorCode != 0 {
			// A listener that awaits SASL answers so, and then hangs up.
			return nil, io.ErrUnexpectedEOF
		}
		e.versions = maps.Clone(e.versions)
		for _, api := range offer.ApiKeys {
			e.versions[brokerVersions+protocol.ApiKey(api.ApiKey)] = api.MaxVersion
		}
		conn.SetVersions(e.versions)
	}
	// Older fetches cannot read committed, and older metadata requests cannot forbid the creation of topics.
	if e.versions[brokerVersions+protocol.Fetch] < 4 || e.versions[brokerVersions+protocol.Metadata] < 4 {
		return nil, errTooOld
	}
	e.request.SetVersion(min(e.request.GetVersion(), e.versions[brokerVersions+e.ApiKey()]))
	response, held, err := call(conn, e.request, e.buffers)
	return &answer{response, held}, err
}

func call(conn net.Conn, request kmsg.Request, buffers *bufferPool) (kmsg.Response, *buffer, error) {
	if err := conn.SetWriteDeadline(time.Now().Add(silenceTimeout)); err != nil {
		return nil, nil, err
	}
	formatter := kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID))
	if _, err := conn.Write(formatter.AppendRequest(nil, request, correlationID)); err != nil {
		return nil, nil, err
	}
	reader := watchedReader{conn}
	var header [8]byte
	if _, err := io.ReadFull(reader, header[:]); err != nil {
		return nil, nil, err
	}
	size := int64(binary.BigEndian.Uint32(header[:])) - 4
	if size < 0 || size > maxResponseSize || binary.BigEndian.Uint32(header[4:]) != correlationID {
		return nil, nil, errNotKafka
	}
	held := buffers.get(int(size))
	if _, err := io.ReadFull(reader, held.bytes); err != nil {
		return nil, nil, err
	}
	response := request.ResponseKind()
	return response, held, decodeResponse(response, held.bytes)
}

// decodeResponse reads what follows the correlation id.
func decodeResponse(response kmsg.Response, body []byte) error {
	if response.IsFlexible() {
		var ok bool
		if body, ok = skipTaggedFields(body); !ok {
			return errNotKafka
		}
	}
	if err := response.ReadFrom(body); err != nil {
		return fmt.Errorf("%w (%s response: %v)", errNotKafka, kmsg.NameForKey(response.Key()), err)
	}
	return nil
}

func skipTaggedFields(b []byte) (rest []byte, ok bool) {
	count, n := binary.Uvarint(b)
	if n <= 0 {
		return nil, false
	}
	for b = b[n:]; count > 0; count-- {
		if _, n = binary.Uvarint(b); n <= 0 {
			return nil, false
		}
		size, m := binary.Uvarint(b[n:])
		if m <= 0 || size > uint64(len(b)-n-m) {
			return nil, false
		}
		b = b[n+m+int(size):]
	}
	return b, true
}

type watchedReader struct{ conn net.Conn }

func (r watchedReader) Read(p []byte) (int, error) {
	if err := r.conn.SetReadDeadline(time.Now().Add(silenceTimeout)); err != nil {
		return 0, err
	}
	return r.conn.Read(p)
}
