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
	// idleTimeout limits the wait for the next byte, not for the whole response, so that a slow link still works.
	idleTimeout     = 20 * time.Second
	maxResponseSize = 1 << 30
	// One ID serves all requests, because a connection carries one at a time and is closed after any failure.
	correlationID = 0x6c616b65

	// kafka-go keeps a table of API versions for each connection, but lowers them to what it can encode itself.
	// The versions that the broker really offers are stored in the same table, at the API's key plus this offset.
	brokerVersionKeyOffset protocol.ApiKey = 1000
)

var errTooOld = errors.New("the broker is too old: Kafka 2.0 or later is needed")

// rawRequest carries a kmsg request over a connection of kafka-go's transport. It is a protocol.RawExchanger.
type rawRequest struct {
	ctx     context.Context
	request kmsg.Request
	buffers *bufferPool
	// versions is the table of the connection that the transport has chosen.
	versions map[protocol.ApiKey]int16
}

// rawResponse is the protocol.Message that a rawRequest results in.
type rawResponse struct {
	response kmsg.Response
	buffer   *buffer
}

func (r *rawRequest) ApiKey() protocol.ApiKey  { return protocol.ApiKey(r.request.Key()) }
func (r *rawResponse) ApiKey() protocol.ApiKey { return protocol.ApiKey(r.response.Key()) }

// Required tells kafka-go to call RawExchange, which it does next.
func (r *rawRequest) Required(versions map[protocol.ApiKey]int16) bool {
	r.versions = versions
	return true
}

// RawExchange sends the request and reads the response. The end of the context interrupts it.
func (r *rawRequest) RawExchange(rw io.ReadWriter) (protocol.Message, error) {
	conn := rw.(*protocol.Conn)
	stop := context.AfterFunc(r.ctx, func() { _ = conn.Close() })
	result, err := r.exchange(conn)
	if wasInterrupted := !stop(); wasInterrupted {
		return nil, r.ctx.Err()
	}
	return result, err
}

func (r *rawRequest) exchange(conn *protocol.Conn) (*rawResponse, error) {
	if _, known := r.versions[brokerVersionKeyOffset+protocol.ApiVersions]; !known {
		if err := r.learnVersions(conn); err != nil {
			return nil, err
		}
	}
	// Older fetches cannot read committed, and older metadata requests cannot forbid the creation of topics.
	if r.brokerVersion(protocol.Fetch) < 4 || r.brokerVersion(protocol.Metadata) < 4 {
		return nil, errTooOld
	}
	r.request.SetVersion(min(r.request.GetVersion(), r.brokerVersion(r.ApiKey())))
	response, body, err := call(conn, r.request, r.buffers)
	return &rawResponse{response, body}, err
}

// brokerVersion returns the newest version of an API that the broker offers.
func (r *rawRequest) brokerVersion(api protocol.ApiKey) int16 {
	return r.versions[brokerVersionKeyOffset+api]
}

// learnVersions asks the broker for its API versions, and stores them with the connection.
func (r *rawRequest) learnVersions(conn *protocol.Conn) error {
	response, _, err := call(conn, kmsg.NewPtrApiVersionsRequest(), r.buffers)
	if err != nil {
		return err
	}
	offer := response.(*kmsg.ApiVersionsResponse)
	if offer.ErrorCode != 0 {
		// A listener that expects SASL answers with an error, and then closes the connection.
		return io.ErrUnexpectedEOF
	}
	r.versions = maps.Clone(r.versions)
	for _, api := range offer.ApiKeys {
		r.versions[brokerVersionKeyOffset+protocol.ApiKey(api.ApiKey)] = api.MaxVersion
	}
	conn.SetVersions(r.versions)
	return nil
}

// call writes a request to a connection and reads the response, which points into the returned buffer.
func call(conn net.Conn, request kmsg.Request, buffers *bufferPool) (kmsg.Response, *buffer, error) {
	if err := conn.SetWriteDeadline(time.Now().Add(idleTimeout)); err != nil {
		return nil, nil, err
	}
	formatter := kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID))
	if _, err := conn.Write(formatter.AppendRequest(nil, request, correlationID)); err != nil {
		return nil, nil, err
	}

	// A response starts with its size and the correlation ID, which counts towards that size.
	reader := idleTimeoutReader{conn}
	var header [8]byte
	if _, err := io.ReadFull(reader, header[:]); err != nil {
		return nil, nil, err
	}
	bodySize := int64(binary.BigEndian.Uint32(header[:4])) - 4
	if bodySize < 0 || bodySize > maxResponseSize || binary.BigEndian.Uint32(header[4:]) != correlationID {
		return nil, nil, errNotKafka
	}
	body := buffers.get(int(bodySize))
	if _, err := io.ReadFull(reader, body.bytes); err != nil {
		return nil, nil, err
	}
	response := request.ResponseKind()
	return response, body, decodeResponse(response, body.bytes)
}

// decodeResponse reads what follows the correlation ID.
func decodeResponse(response kmsg.Response, body []byte) error {
	if response.IsFlexible() {
		rest, ok := skipTaggedFields(body)
		if !ok {
			return errNotKafka
		}
		body = rest
	}
	if err := response.ReadFrom(body); err != nil {
		return fmt.Errorf("%w (%s response: %v)", errNotKafka, kmsg.NameForKey(response.Key()), err)
	}
	return nil
}

// skipTaggedFields skips the end of a flexible response's header: a count, and then a tag, a size and a value
// for each field.
func skipTaggedFields(data []byte) (rest []byte, ok bool) {
	count, countBytes := binary.Uvarint(data)
	if countBytes <= 0 {
		return nil, false
	}
	data = data[countBytes:]
	for range count {
		_, tagBytes := binary.Uvarint(data)
		if tagBytes <= 0 {
			return nil, false
		}
		data = data[tagBytes:]
		size, sizeBytes := binary.Uvarint(data)
		if sizeBytes <= 0 || size > uint64(len(data)-sizeBytes) {
			return nil, false
		}
		data = data[sizeBytes+int(size):]
	}
	return data, true
}

// idleTimeoutReader fails a read that gets no byte within idleTimeout.
type idleTimeoutReader struct{ conn net.Conn }

func (r idleTimeoutReader) Read(p []byte) (int, error) {
	if err := r.conn.SetReadDeadline(time.Now().Add(idleTimeout)); err != nil {
		return 0, err
	}
	return r.conn.Read(p)
}
