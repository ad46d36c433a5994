import java.net.InetSocketAddress;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.HiveMetaStore;
import org.apache.hadoop.hive.metastore.RetryingHMSHandler;
import org.apache.hadoop.hive.metastore.TSetIpAddressProcessor;
import org.apache.hadoop.hive.metastore.txn.TxnDbUtil;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.TServerSocket;

/** Serves a Hive Metastore on a loopback port. Hive's own main would listen on every address. */
public class Metastore {
  public static void main(String[] args) throws Exception {
    var conf = new HiveConf();
    conf.set("datanucleus.query.sql.allowAll", "true"); // 2.3.10's conditional alter is an SQL UPDATE
    TxnDbUtil.prepDb(conf);
    var handler = RetryingHMSHandler.getProxy(conf, new HiveMetaStore.HMSHandler("rig", conf, false), false);
    var socket = new TServerSocket(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])));
    new TThreadPoolServer(new TThreadPoolServer.Args(socket).processor(new TSetIpAddressProcessor<>(handler))).serve();
  }
}
