import java.net.InetSocketAddress;
import java.util.Map;
import org.apache.iceberg.inmemory.InMemoryCatalog;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.ee10.servlet.ServletContextHandler;
import org.eclipse.jetty.ee10.servlet.ServletHolder;
import org.eclipse.jetty.server.Server;

/** Serves Iceberg's own REST catalog, with the metadata in memory. The arguments are the port and the warehouse. */
public class RestCatalog {
  public static void main(String[] args) throws Exception {
    var catalog = new InMemoryCatalog();
    catalog.initialize("rig", Map.of("warehouse", args[1]));
    var routes = new ServletContextHandler();
    routes.addServlet(new ServletHolder(new RESTCatalogServlet(new RESTCatalogAdapter(catalog))), "/*");
    var server = new Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])));
    server.setHandler(routes);
    server.start();
    server.join();
  }
}
