package catalogs

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/apache/thrift/lib/go/thrift"

	"lakefeed/internal/retry"
)

// lockWait is how long a commit waits for the table's lock before it counts as an outage.
const lockWait = 20 * time.Second

// metastore is one connection to a Hive Metastore. Field numbers and constants are those of hive_metastore.thrift.
type metastore struct {
	conn net.Conn
	// allowance is what is left of the size limit of one answer.
	allowance io.LimitedReader
	client    *thrift.TStandardClient
}

// thrown is an exception that a method declares. Its field number says which.
type thrown struct {
	method  string
	id      int16
	message string
}

func (t *thrown) Error() string {
	return t.method + ": " + t.message[:min(len(t.message), maxMessage)]
}

func threw(err error, id int16) bool {
	t, ok := errors.AsType[*thrown](err)
	return ok && t.id == id
}

// dialMetastore connects to the first server that answers.
func dialMetastore(ctx context.Context, c HiveConfig) (*metastore, error) {
	trust, err := c.TLS()
	if err != nil {
		return nil, err
	}
	dialer := &net.Dialer{Timeout: dialTimeout}
	dial := dialer.DialContext
	if trust != nil {
		dial = (&tls.Dialer{NetDialer: dialer, Config: trust}).DialContext
	}
	m := &metastore{}
	for _, address := range c.Addresses {
		if m.conn, err = dial(ctx, "tcp", address); err == nil {
			m.allowance.R = m.conn
			m.client = thrift.NewTStandardClient(binaryProtocol(&m.allowance, m.conn), binaryProtocol(nil, m.conn))
			return m, nil
		}
	}
	return nil, broken(ctx, err)
}

func binaryProtocol(in io.Reader, out io.Writer) thrift.TProtocol {
	return thrift.NewTBinaryProtocolConf(thrift.NewStreamTransport(in, out), &thrift.TConfiguration{MaxMessageSize: maxThriftBytes, TBinaryStrictRead: new(true)})
}

// call returns a method's result, which is in field 0.
func (m *metastore) call(ctx context.Context, method string, arguments record) (record, error) {
	if err := errors.Join(ctx.Err(), m.conn.SetDeadline(time.Now().Add(requestTimeout))); err != nil {
		return nil, unavailable(ctx, err)
	}
	defer context.AfterFunc(ctx, func() { m.conn.Close() })()
	m.allowance.N = maxThriftBytes
	result := record{}
	_, err := m.client.Call(ctx, method, arguments, result)
	failure, answered := errors.AsType[thrift.TApplicationException](err)
	switch {
	case m.allowance.N == 0:
		return nil, fmt.Errorf("%s: the answer is past the limit of %d MiB", method, maxThriftBytes>>20)
	case answered && failure.TypeId() == thrift.UNKNOWN_METHOD:
		return nil, fmt.Errorf("it has no method %s; give the address of a metastore of Hive 2.3 or later, not of HiveServer2", method)
	case err != nil && m.allowance.N == maxThriftBytes:
		return nil, unavailable(ctx, fmt.Errorf("%s got no answer, as also happens where the server wants TLS, SASL or Kerberos: %w", method, err))
	case err != nil:
		return nil, unavailable(ctx, fmt.Errorf("%s: %w", method, err))
	}
	for id := range result {
		if id != 0 {
			return nil, &thrown{method, id, field[string](field[record](result, id), 1)}
		}
	}
	return result, nil
}

// lock takes the table's exclusive lock, as other engines do around a commit. A lock whose id it returns
// must be released, also after an error: it may be waiting in the queue.
func (m *metastore) lock(ctx context.Context, database, table, user, host string) (id int64, err error) {
	const exclusive, tableLevel, noTransaction, acquired, waiting = int32(3), int32(2), int32(6), int32(1), int32(2)
	component := record{1: exclusive, 2: tableLevel, 3: database, 4: table, 6: noTransaction}
	result, err := m.call(ctx, "lock", record{1: record{1: listOf(thrift.STRUCT, component), 3: user, 4: host, 5: "lakefeed"}})
	id = field[int64](field[record](result, 0), 1)
	for delay, deadline := firstBackoff, time.Now().Add(lockWait); err == nil; delay = min(2*delay, time.Second) {
		if state := field[int32](field[record](result, 0), 2); state == acquired {
			return id, nil
		} else if state != waiting || time.Now().After(deadline) {
			return id, unavailable(ctx, errors.New("another writer holds the table's lock; that of a dead one ends after the metastore's hive.txn.timeout"))
		}
		if err = retry.Sleep(ctx, delay); err == nil {
			result, err = m.call(ctx, "check_lock", record{1: record{1: id}})
		}
	}
	if _, expired := errors.AsType[*thrown](err); expired {
		err = unavailable(ctx, err)
	}
	return id, err
}
