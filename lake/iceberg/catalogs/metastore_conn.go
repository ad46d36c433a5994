package catalogs

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/apache/thrift/lib/go/thrift"

	"lakefeed/connectors/auth"
)

const (
	// returnValue is the field of a method's result that holds its value. Any other field is an exception.
	returnValue = 0
	// exceptionMessage is the message's field in all of the metastore's exceptions.
	exceptionMessage = 1
)

// metastore is one connection to a Hive Metastore.
type metastore struct {
	conn net.Conn
	// answer reads from conn, and counts down the size limit of one answer.
	answer *io.LimitedReader
	client *thrift.TStandardClient
}

// exception is an error that a method declares.
type exception struct {
	method string
	// id is the number under which the method declares it.
	id      int16
	message string
}

func (e *exception) Error() string { return e.method + ": " + truncate(e.message) }

func isException(err error, id int16) bool {
	e, ok := errors.AsType[*exception](err)
	return ok && e.id == id
}

func exceptionSays(err error, text string) bool {
	e, ok := errors.AsType[*exception](err)
	return ok && strings.Contains(e.message, text)
}

// dialMetastore connects to the first server that answers.
func dialMetastore(ctx context.Context, c HiveConfig) (*metastore, error) {
	tlsConfig, err := c.TLS()
	if err != nil {
		return nil, err
	}
	dialer := &net.Dialer{Timeout: auth.DialTimeout}
	dial := dialer.DialContext
	if tlsConfig != nil {
		dial = (&tls.Dialer{NetDialer: dialer, Config: tlsConfig}).DialContext
	}
	failure := errors.New("no address is given")
	for _, address := range c.Addresses {
		conn, err := dial(ctx, "tcp", address)
		if err == nil {
			return newMetastore(conn), nil
		}
		failure = err
	}
	return nil, connectionError(ctx, failure)
}

func newMetastore(conn net.Conn) *metastore {
	answer := &io.LimitedReader{R: conn}
	client := thrift.NewTStandardClient(binaryProtocol(answer, conn), binaryProtocol(nil, conn))
	return &metastore{conn: conn, answer: answer, client: client}
}

func binaryProtocol(in io.Reader, out io.Writer) thrift.TProtocol {
	config := &thrift.TConfiguration{MaxMessageSize: maxThriftBytes, TBinaryStrictRead: new(true)}
	return thrift.NewTBinaryProtocolConf(thrift.NewStreamTransport(in, out), config)
}

func (m *metastore) close() { _ = m.conn.Close() }

// call returns a method's result, or the *exception that it threw.
func (m *metastore) call(ctx context.Context, method string, arguments record) (record, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := m.conn.SetDeadline(time.Now().Add(requestTimeout)); err != nil {
		return nil, unavailable(ctx, err)
	}
	stopWatching := context.AfterFunc(ctx, m.close)
	defer stopWatching()

	m.answer.N = maxThriftBytes
	result := record{}
	if _, err := m.client.Call(ctx, method, arguments, result); err != nil {
		return nil, m.callError(ctx, method, err)
	}
	for id := range result {
		if id != returnValue {
			message := field[string](field[record](result, id), exceptionMessage)
			return nil, &exception{method: method, id: id, message: message}
		}
	}
	return result, nil
}

// callError explains a call that gave no result.
func (m *metastore) callError(ctx context.Context, method string, err error) error {
	bytesRead := maxThriftBytes - m.answer.N
	failure, answered := errors.AsType[thrift.TApplicationException](err)
	switch {
	case bytesRead == maxThriftBytes:
		return fmt.Errorf("%s: the answer is past the limit of %d MiB", method, maxThriftBytes>>20)
	case answered && failure.TypeId() == thrift.UNKNOWN_METHOD:
		return fmt.Errorf("it has no method %s; "+
			"give the address of a metastore of Hive 2.3 or later, not of HiveServer2", method)
	case bytesRead == 0:
		return unavailable(ctx, fmt.Errorf("%s got no answer, "+
			"as also happens where the server wants TLS, SASL or Kerberos: %w", method, err))
	default:
		return unavailable(ctx, fmt.Errorf("%s: %w", method, err))
	}
}
